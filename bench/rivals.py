"""Sends the prompts of speed.py through another tool, or through a bare loop.

python rivals.py NAME BASE CONCURRENCY, in a folder that holds prompts.jsonl
"""

import asyncio
import json
import os
import sys
from pathlib import Path

NAME = sys.argv[1]
BASE = sys.argv[2]
CONCURRENCY = int(sys.argv[3])
ROWS = [json.loads(line) for line in Path("prompts.jsonl").read_text().splitlines()]
PATTERN = r"Final Answer: (\w+)"


async def in_a_loop(send):
    """Send every prompt, CONCURRENCY at a time."""
    prompts = iter(ROWS)

    async def work():
        for row in prompts:
            await send([{"role": "user", "content": row["prompt"]}])

    await asyncio.gather(*(work() for _ in range(CONCURRENCY)))


def bare_aiohttp():
    import aiohttp

    async def main():
        async with aiohttp.ClientSession() as session:

            async def send(messages):
                async with session.post(
                    f"{BASE}/chat/completions", json={"model": "m", "messages": messages}
                ) as reply:
                    await reply.json()

            await in_a_loop(send)

    asyncio.run(main())


def bare_litellm():
    import unswayed.clients  # noqa: F401, I001  (switches LiteLLM's downloads off)
    import litellm

    options = {"model": "openai/gpt-4o-mini", "api_base": BASE, "temperature": 0, "max_retries": 0}
    asyncio.run(in_a_loop(lambda messages: litellm.acompletion(messages=messages, **options)))


def inspect():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import pattern

    task = Task(
        [Sample(row["prompt"], target=row["target"]) for row in ROWS], scorer=pattern(PATTERN)
    )
    options = {
        "model_base_url": BASE,
        "max_connections": CONCURRENCY,
        "temperature": 0,
        "display": "none",
    }
    [log] = eval(task, model="openai/gpt-4o-mini", model_args={"responses_api": False}, **options)
    assert log.status == "success", log.error


def lm_eval():
    from lm_eval import simple_evaluate

    task = {
        "task": "bench",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "prompts.jsonl"}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "prompt",
        "doc_to_target": "target",
        "generation_kwargs": {"until": [], "temperature": 0, "do_sample": False},
        "filter_list": [
            {
                "name": "answer",
                "filter": [
                    {"function": "regex", "regex_pattern": PATTERN},
                    {"function": "take_first"},
                ],
            }
        ],
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    model = {
        "model": "gpt-4o-mini",
        "base_url": f"{BASE}/chat/completions",
        "num_concurrent": CONCURRENCY,
    }
    simple_evaluate(
        "local-chat-completions",
        model,
        [task],
        use_cache=f"cache-{os.getpid()}",
        apply_chat_template=True,
    )


RIVALS = {
    "bare-aiohttp": bare_aiohttp,
    "bare-litellm": bare_litellm,
    "inspect": inspect,
    "lm-eval": lm_eval,
}
RIVALS[NAME]()
