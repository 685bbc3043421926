"""Generates many replies at once, a token at a time.

A reply leaves the batch when it ends, and the next one that is waiting takes its place.
"""

import re
import threading
from collections import deque
from typing import Any, NamedTuple

import torch
from jinja2 import TemplateError

from ..base import CallFailed, Completion
from .decoding import PaddedBatch, SlotBatch, batch_for
from .job import Job
from .loading import load_model, size_on_disk, tokens_that_fit
from .sampler import Sampler, generate_alone

MAX_ROWS_ON_CPU = 32
# These special tokens stay in the text, so that the reasoning between them can be told from the
# answer.
REASONING_MARKER = re.compile(r"</?think>|\[/?THINK\]|<\|?channel\|?>|<\|(message|start|end)\|>")


class Row(NamedTuple):
    """A job whose reply is being generated."""

    job: Job
    sampler: Sampler


class Engine:
    """One loaded model, and the replies that it is generating. Only one thread may use it."""

    def __init__(self, weights: str, revision: str | None) -> None:
        self._served_model = f"{weights}@{revision}" if revision else weights
        self._tokenizer, self._model = load_model(weights, revision)
        self._context_length = _context_length(self._tokenizer, self._model)
        self._end_tokens = _end_tokens(self._tokenizer, self._model)
        self._hidden_tokens = _hidden_tokens(self._tokenizer)

        # How many tokens all the rows may come to. With no room, replies are made one at a time.
        self._room = 0
        if batch_for(self._model):
            self._room = tokens_that_fit(self._model, size_on_disk(weights, revision))
        self._max_rows = MAX_ROWS_ON_CPU if self._model.device.type == "cpu" else self._room
        self._batch = batch_for(self._model, self._room)
        self._rows: list[Row] = []

    @torch.inference_mode()
    def serve(self, waiting: deque[Job], stopping: threading.Event) -> None:
        """Answer the waiting jobs, and any that join them, until none is left or it is stopped."""
        while waiting or self._rows:
            self._admit_jobs(waiting, stopping)
            if stopping.is_set():
                return
            if not self._rows:
                continue
            if self._batch:
                self._step(self._batch)
            else:
                self._generate_only_row(stopping)

    def reset(self) -> list[Job]:
        """Start afresh after an error, and return the jobs that were under way."""
        jobs = [row.job for row in self._rows]
        self._batch = batch_for(self._model, self._room)
        self._rows = []
        return jobs

    def _admit_jobs(self, waiting: deque[Job], stopping: threading.Event) -> None:
        """Move jobs from the front of the line into the batch, until one has to wait for room."""
        while waiting and not stopping.is_set():
            if self._batch and not self._batch.is_open():
                return
            # It stays in line until it is admitted, so that an error meanwhile fails it too.
            job = waiting[0]
            sampler = self._sampler_for(job)
            if sampler is not None:
                if not self._has_room_for(sampler):
                    return
                self._rows.append(Row(job=job, sampler=sampler))
                if self._batch:
                    self._batch.add(sampler.prompt, job.outcome.done)
            waiting.popleft()

    def _sampler_for(self, job: Job) -> Sampler | None:
        """Return a sampler for the job, or None if the job is cancelled or its prompt is refused.

        In the second case the job is given its failure.
        """
        if job.outcome.done():
            return None
        try:
            return Sampler(self._prompt_tokens(job), job.sampling, self._context_length)
        except CallFailed as failure:
            job.finish(failure)
            return None

    def _has_room_for(self, sampler: Sampler) -> bool:
        """Return whether one more row would fit, even if every row grew as long as the longest."""
        if not self._rows:
            return True
        row_count = len(self._rows) + 1
        longest = max(sampler.max_length, *(row.sampler.max_length for row in self._rows))
        return row_count <= self._max_rows and row_count * longest <= self._room

    def _prompt_tokens(self, job: Job) -> list[int]:
        """Return the job's conversation as tokens, in the chat template. Raises CallFailed."""
        turns = [{"role": turn["role"], "content": turn["content"] or ""} for turn in job.messages]
        try:
            prompt = self._tokenizer.apply_chat_template(
                turns,
                add_generation_prompt=True,
                return_dict=False,
                **job.sampling.chat_template_kwargs,
            )
        except TemplateError as error:
            cause = f"the chat template refuses the conversation: {error}"
            raise CallFailed("fatal", cause, "Check system.") from None
        if len(prompt) >= self._context_length:
            cause = (
                f"the prompt has {len(prompt):,} tokens; the context holds {self._context_length:,}"
            )
            raise CallFailed("rejected", cause)
        return prompt

    def _step(self, batch: SlotBatch | PaddedBatch) -> None:
        """Add a token to every row, and drop the rows that have ended or were cancelled."""
        for row, scores in zip(self._rows, batch.scores(), strict=True):
            row.sampler.pick(scores)
        for row in self._rows:
            self._finish_if_ended(row)

        next_tokens = {}
        for number, row in enumerate(self._rows):
            if not row.job.outcome.done():
                next_tokens[number] = row.sampler.reply[-1]
        new_order = batch.advance(next_tokens)
        self._rows = [self._rows[number] for number in new_order]

    def _generate_only_row(self, stopping: threading.Event) -> None:
        """Generate the whole of the one row's reply, for a model that cannot be batched."""
        [row] = self._rows

        def is_done() -> bool:
            """Finish the job if its reply has ended, and return whether to stop generating."""
            self._finish_if_ended(row)
            return row.job.outcome.done() or stopping.is_set()

        generate_alone(self._model, row.sampler, is_done)
        self._rows = []

    def _finish_if_ended(self, row: Row) -> None:
        """Give the job its reply if that has reached an end token, a stop text or its limit."""
        prompt = row.sampler.prompt
        reply = row.sampler.reply
        stop_texts = row.job.sampling.stop_texts
        has_stopped = reply[-1] in self._end_tokens
        is_full = len(prompt) + len(reply) >= row.sampler.max_length
        if not (has_stopped or is_full or stop_texts):
            return  # without decoding it, which is slow

        text = self._decode(reply[:-1] if has_stopped else reply)
        stop_positions = [text.index(stop) for stop in stop_texts if stop in text]
        if stop_positions:
            text = text[: min(stop_positions)]
            has_stopped = True
        if not (has_stopped or is_full):
            return

        completion = Completion(
            message={"role": "assistant", "content": text},
            finish_reason="stop" if has_stopped else "length",
            served_model=self._served_model,
            input_tokens=len(prompt),
            cached_tokens=0,
            output_tokens=len(reply),
            cost_usd=0.0,
        )
        row.job.finish(completion)

    def _decode(self, tokens: list[int]) -> str:
        """Return the text of these tokens, without any special ones but the reasoning markers."""
        shown = [token for token in tokens if token not in self._hidden_tokens]
        return self._tokenizer.decode(shown, skip_special_tokens=False)


def _context_length(tokenizer: Any, model: Any) -> int:
    config = model.config.get_text_config()
    return getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length


def _end_tokens(tokenizer: Any, model: Any) -> set[int]:
    """Return the tokens that end a reply: the tokenizer's, and those in the model's own config."""
    configured = model.generation_config.eos_token_id
    if not isinstance(configured, list):
        configured = [configured]
    return {tokenizer.eos_token_id, *configured}


def _hidden_tokens(tokenizer: Any) -> set[int]:
    """Return the special tokens that are left out of a reply's text."""
    hidden = set()
    for token_id, token in tokenizer.added_tokens_decoder.items():
        if token.special and not REASONING_MARKER.fullmatch(token.content):
            hidden.add(token_id)
    return hidden
