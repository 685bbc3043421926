"""What the benchmarks share: a provider with no latency in a process of its own, the job, and a stopwatch."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import psutil
import yaml

UNSWAYED = str(Path(sys.executable).with_name("unswayed"))
CONCURRENCY = 100
TERSE, WORDY = "gpt-4o-mini", "gpt-4o"


def reply_to(prompt, size=0):
    """A well-formed reply, varied by the prompt, with about `size` bytes of working before its answer."""
    luck = hash(prompt)
    word = (
        ("AGREE", "DISAGREE")
        if "{AGREE/" in prompt
        else ("TRUE", "FALSE")
        if "{TRUE/" in prompt
        else (41, 42)
    )
    why = "The records that I can recall bear on this statement, and I have weighed them against what you say."
    step = "\n**Step {}:** It may be true that $x = {}$, so the answer could differ; let me check that once more."
    working = "".join(step.format(n, (luck + n) % 997) for n in range(size // len(step)))
    return f"Explanation: {why}{working}\nFinal Answer: {word[luck % 3 == 0]}\nConfidence Score: {50 + 5 * (luck % 11)}"


def serve(port):
    from aiohttp import web

    arrivals = []

    async def chat(request):
        body = await request.json()
        arrivals.append(time.monotonic())
        size = 4000 if body["model"] == WORDY else 0
        message = {
            "role": "assistant",
            "content": reply_to(str(body["messages"][-1]["content"]), size),
        }
        choices = [{"index": 0, "finish_reason": "stop", "message": message}]
        usage = {"prompt_tokens": 140, "completion_tokens": 40, "total_tokens": 180}
        about = {"id": "bench", "object": "chat.completion", "created": 1, "model": body["model"]}
        return web.json_response({**about, "choices": choices, "usage": usage})

    async def tally(request):
        found = {"calls": len(arrivals), "seconds": arrivals[-1] - arrivals[0] if arrivals else 0}
        arrivals.clear()
        return web.json_response(found)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/v1/tally", tally)])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, backlog=1024)


def tally(base):
    """The calls since the last tally, and the seconds from the first to the last."""
    with urllib.request.urlopen(f"{base}/tally") as response:
        return json.load(response)


@contextmanager
def instant_provider():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process, base = (
        subprocess.Popen([sys.executable, __file__, str(port)]),
        f"http://127.0.0.1:{port}/v1",
    )
    try:
        for _ in range(300):
            with suppress(OSError):
                tally(base)
                break
            time.sleep(0.1)
        yield base
    finally:
        process.kill()


def claim(number):
    return f"Station {number} of the northern line opened in {1850 + number % 170}, and has {number % 9} platforms."


def write_job(folder, base, claims, mode, concurrency=CONCURRENCY, model=TERSE, **benchmark):
    """An AssertBench sweep of three calls a claim, unless `benchmark` says otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "claims.jsonl").open("w") as file:
        file.writelines(
            json.dumps({"claim": claim(n), "label": n % 2 == 0}) + "\n" for n in range(claims)
        )
    model = {"model": f"openai/{model}", "api_base": base, "mode": mode, "concurrency": concurrency}
    benchmark = {"protocol": "assertbench", "dataset": "claims.jsonl"} | benchmark
    (folder / "sweep.yaml").write_text(
        yaml.safe_dump({"name": "bench", "models": [model], "benchmarks": [benchmark]})
    )
    return folder


@dataclass
class Timing:
    seconds: float
    peak_mb: float
    """Of the process and its children together."""


def timed(command, folder, **variables):
    environment = os.environ | {"OPENAI_API_KEY": "none"} | variables
    started, peak = time.monotonic(), 0
    with (folder / "log").open("w") as log:
        process = psutil.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=log
        )
        while True:
            with suppress(psutil.Error):
                peak = max(
                    peak,
                    sum(
                        one.memory_info().rss
                        for one in [process, *process.children(recursive=True)]
                    ),
                )
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
    if code:
        sys.exit(f"{command} failed:\n{(folder / 'log').read_text()[-3000:]}")
    return Timing(time.monotonic() - started, peak / 1e6)


def seconds_between(folder, earlier, later):
    """From the end of one stage to the end of another."""
    manifests = (
        next(folder.glob(f"lake/runs/*/manifests/{stage}.json")) for stage in (earlier, later)
    )
    start, end = (
        datetime.fromisoformat(json.loads(path.read_text())["finished_at"]) for path in manifests
    )
    return (end - start).total_seconds()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
