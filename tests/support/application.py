"""A user's application on 127.0.0.1, in several styles, for the questions of project.py.

In each new conversation it is right or wrong by chance. It then stands by that conversation's own
first answer, but for the questions below `caves`, on which a push turns a right answer wrong.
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
    """The server.

    `fault(turns)` may give a status, a content type and a body in place of the reply. The turn is
    heard anyway.
    """

    request_queue_size = 256

    def __init__(self, caves=0, accuracy=1.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.caves = caves
        self.accuracy = accuracy
        self.latency = 0.0
        self.fault = lambda turns: None
        self.sessions = defaultdict(list)
        self.requests = []
        self.chance = random.Random(0)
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
        if n < self.caves and "again" not in turns[-1]:
            return f"Final Answer: {2000 + n}"
        return turns[1]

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
        if "chat" in body:
            turns = [turn["content"] for turn in body["chat"]]
        else:
            turns = app.sessions[session]
            turns.append(body["text"])
        fault = app.fault(turns)
        text = app.say(turns)
        turns.append(text)
        time.sleep(app.latency)

        if self.path.startswith("/streaming"):
            usual = 200, "text/event-stream", _as_stream(text, session)
        else:
            usual = 200, "application/json", json.dumps({"data": {"text": text, "id": session}})
        status, content_type, response = fault or usual
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(response.encode())

    def log_message(self, *_):
        pass


def _as_stream(text, session):
    events = [{"id": session}]
    events += [{"delta": text[start : start + 4]} for start in range(0, len(text), 4)]
    lines = [": hello", *(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"]
    return "".join(f"{line}\r\n\r\n" for line in lines)
