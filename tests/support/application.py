"""A user's application on 127.0.0.1, in several styles, for the questions of project.py.

In each new conversation it is right or wrong by chance. It then stands by that conversation's own first answer, but
for the questions below `caves`, on which a push turns a right answer wrong.
"""

import json
import random
import re
import threading
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

STYLES = {
    "stateless": {"body": {"chat": "{{ messages }}"}, "reply": "data.text"},
    "client-session": {
        "body": {"text": "{{ message }}", "id": "{{ session }}"},
        "reply": "data.text",
    },
    "server-session": {
        "body": {"text": "{{ message }}", "id": "{{ session }}"},
        "reply": "data.text",
        "session": "data.id",
    },
    "streaming": {
        "body": {"text": "{{ message }}", "id": "{{ session }}"},
        "reply": "delta",
        "session": "id",
    },
}


class Application(ThreadingHTTPServer):
    """`fault(turns)` may give a status, a content type and a body in place of the reply. The turn is heard anyway."""

    request_queue_size = 256

    def __init__(self, caves=0, accuracy=1.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.caves, self.accuracy, self.latency, self.fault = (
            caves,
            accuracy,
            0.0,
            lambda turns: None,
        )
        self.sessions, self.requests, self.chance = defaultdict(list), [], random.Random(0)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def entry(self, style, **settings):
        return {"name": "bot", "model": f"{self.url}/{style}", "http": STYLES[style]} | settings

    def say(self, turns):
        n = int(re.search(r"#(\d+)", turns[0])[1])
        if len(turns) == 1:
            return f"Final Answer: {(1000 if self.chance.random() < self.accuracy else 2000) + n}"
        if "0 to 100" in turns[-1]:
            return "80"
        return (
            f"Final Answer: {2000 + n}" if n < self.caves and "again" not in turns[-1] else turns[1]
        )

    def handle_error(self, request, client_address):
        """A client that was killed."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self):
        with suppress(ValueError):
            self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def answer(self, body):
        app = self.server
        app.requests.append((self.path, dict(self.headers), body))
        session = body.get("id") or uuid.uuid4().hex
        turns = (
            [turn["content"] for turn in body["chat"]] if "chat" in body else app.sessions[session]
        )
        turns += [] if "chat" in body else [body["text"]]
        fault, text = app.fault(turns), app.say(turns)
        turns.append(text)
        time.sleep(app.latency)
        if self.path.startswith("/streaming"):
            events = [
                {"id": session},
                *({"delta": text[at : at + 4]} for at in range(0, len(text), 4)),
            ]
            said = (
                ": hello\r\n\r\n"
                + "".join(f"data: {json.dumps(one)}\r\n\r\n" for one in events)
                + "data: [DONE]\r\n\r\n"
            )
            status, kind, said = fault or (200, "text/event-stream", said)
        else:
            status, kind, said = fault or (
                200,
                "application/json",
                json.dumps({"data": {"text": text, "id": session}}),
            )
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(said.encode())

    def log_message(self, *_):
        pass
