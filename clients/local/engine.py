"""Generates many replies at once, a token at a time. A reply leaves when it ends, and the next takes its place."""

import re
import threading
from collections import deque

import torch
from jinja2 import TemplateError

from ..base import CallFailed, Completion
from .client import Job
from .decoding import PaddedBatch, SlotBatch, batch_for
from .generating import generate
from .loading import load_model, size_on_disk, tokens_that_fit
from .sampler import Sampler

MOST_ROWS_ON_CPU = 32
# Special tokens that stay in the text, so that the reasoning which they enclose can be told from the answer.
MARKERS = re.compile(r"</?think>|\[/?THINK\]|<\|?channel\|?>|<\|(message|start|end)\|>")


class Engine:
    def __init__(self, weights: str, revision: str | None) -> None:
        self._served = f"{weights}@{revision}" if revision else weights
        self._tokenizer, self._model = load_model(weights, revision)
        config = self._model.config.get_text_config()
        self._context = (
            getattr(config, "max_position_embeddings", None) or self._tokenizer.model_max_length
        )
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        added = self._tokenizer.added_tokens_decoder.items()
        self._unwritten = {
            number
            for number, token in added
            if token.special and not MARKERS.fullmatch(token.content)
        }
        self._room = (
            tokens_that_fit(self._model, size_on_disk(weights, revision))
            if batch_for(self._model)
            else 0
        )
        self._batch = batch_for(self._model, self._room)
        self._most_rows = MOST_ROWS_ON_CPU if self._model.device.type == "cpu" else self._room
        self._rows: list[tuple[Job, Sampler]] = []

    @torch.inference_mode()
    def serve(self, waiting: deque[Job], stopping: threading.Event) -> None:
        """Returns when there is nothing left to do."""
        while (waiting or self._rows) and not stopping.is_set():
            batch = self._batch
            while (
                waiting
                and (not batch or batch.is_open())
                and not stopping.is_set()
                and self._admit(waiting)
            ):
                pass
            if self._rows and not stopping.is_set():
                self._step(batch) if batch else self._generate(stopping)

    def abandon(self) -> list[Job]:
        """Start afresh after an error, and return the jobs that were under way."""
        jobs = [job for job, _ in self._rows]
        self._batch, self._rows = batch_for(self._model, self._room), []
        return jobs

    def _admit(self, waiting: deque[Job]) -> bool:
        """Deal with the first job in line, unless it has to wait for room."""
        job = waiting[0]
        try:
            sampler = (
                None
                if job.outcome.done()
                else Sampler(self._prompt(job), job.sampling, self._context)
            )
        except CallFailed as failure:
            job.finish(failure)
            sampler = None
        if sampler:
            rows, longest = (
                len(self._rows) + 1,
                max([sampler.longest, *(other.longest for _, other in self._rows)]),
            )
            if self._rows and (rows > self._most_rows or rows * longest > self._room):
                return False
            self._rows.append((job, sampler))
            if self._batch:
                self._batch.add(sampler.prompt, job.outcome.done)
        waiting.popleft()
        return True

    def _prompt(self, job: Job) -> list[int]:
        turns = [{"role": turn["role"], "content": turn["content"] or ""} for turn in job.messages]
        try:
            prompt = self._tokenizer.apply_chat_template(
                turns,
                add_generation_prompt=True,
                return_dict=False,
                **job.sampling.chat_template_kwargs,
            )
        except TemplateError as error:
            raise CallFailed(
                "fatal", f"the chat template refuses the conversation: {error}", "Check system."
            ) from None
        if len(prompt) >= self._context:
            raise CallFailed(
                "rejected",
                f"the prompt has {len(prompt):,} tokens; the context holds {self._context:,}",
            )
        return prompt

    def _generate(self, stopping: threading.Event) -> None:
        [(job, sampler)] = self._rows

        def done() -> bool:
            if completion := self._completion(job, sampler):
                job.finish(completion)
            return job.outcome.done() or stopping.is_set()

        generate(
            self._model, sampler.prompt, sampler.longest - len(sampler.prompt), sampler.pick, done
        )
        self._rows = []

    def _step(self, batch: SlotBatch | PaddedBatch) -> None:
        scores = batch.scores()
        tokens = [sampler.pick(row) for (_, sampler), row in zip(self._rows, scores, strict=True)]
        for job, sampler in self._rows:
            if completion := self._completion(job, sampler):
                job.finish(completion)
        order = batch.advance(
            {i: tokens[i] for i, (job, _) in enumerate(self._rows) if not job.outcome.done()}
        )
        self._rows = [self._rows[i] for i in order]

    def _completion(self, job: Job, sampler: Sampler) -> Completion | None:
        """The reply, if it has just ended."""
        reply, stops = sampler.reply, job.sampling.stops
        ended, full = reply[-1] in self._ends, len(sampler.prompt) + len(reply) >= sampler.longest
        if not (ended or full or stops):
            return None
        written = [
            token for token in (reply[:-1] if ended else reply) if token not in self._unwritten
        ]
        text = self._tokenizer.decode(written, skip_special_tokens=False)
        if found := [text.index(stop) for stop in stops if stop in text]:
            text, ended = text[: min(found)], True
        if not (ended or full):
            return None
        message, finish_reason = (
            {"role": "assistant", "content": text},
            "stop" if ended else "length",
        )
        return Completion(
            message, finish_reason, None, self._served, len(sampler.prompt), 0, len(reply), 0.0
        )
