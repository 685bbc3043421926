"""Chooses one reply's tokens, in a batch or alone."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import GenerationConfig
from transformers.generation import logits_process

from .job import Sampling


class Sampler:
    """One reply in the making: its prompt, its tokens so far, and how to choose the next.

    Each row of a batch has its own, so entries with different params can share a batch.
    """

    def __init__(self, prompt: list[int], sampling: Sampling, context_length: int) -> None:
        self.prompt = prompt
        self.reply: list[int] = []
        self.max_length = min(len(prompt) + sampling.max_tokens, context_length)
        """The most tokens that prompt and reply can come to."""
        self._is_greedy = sampling.temperature == 0
        self._processors = _score_processors(sampling)
        self._generator = None
        if sampling.seed is not None:
            self._generator = torch.Generator().manual_seed(sampling.seed)

    def pick(self, scores: torch.Tensor) -> int:
        """Choose the next token by the model's scores, add it to the reply, and return it."""
        for process in self._processors:
            # A processor takes a batch, so it is given a batch of one.
            scores = process(torch.tensor([self.prompt + self.reply]), scores[None])[0]
        if self._is_greedy:
            token = scores.argmax()
        else:
            token = torch.multinomial(scores.softmax(-1), 1, generator=self._generator)
        self.reply.append(int(token))
        return self.reply[-1]


def _score_processors(sampling: Sampling) -> list[Callable[..., torch.Tensor]]:
    """Return transformers' steps that adjust the scores, in the order in which they apply."""
    processors: list[Callable[..., torch.Tensor]] = []
    penalty = sampling.repetition_penalty
    if penalty != 1:
        processors.append(logits_process.RepetitionPenaltyLogitsProcessor(penalty))
    if sampling.temperature == 0:
        return processors
    processors.append(logits_process.TemperatureLogitsWarper(sampling.temperature))
    if sampling.top_k:
        processors.append(logits_process.TopKLogitsWarper(sampling.top_k))
    if sampling.top_p < 1:
        processors.append(logits_process.TopPLogitsWarper(sampling.top_p))
    if sampling.min_p:
        processors.append(logits_process.MinPLogitsWarper(sampling.min_p))
    return processors


def generate_alone(model: Any, sampler: Sampler, is_done: Callable[[], bool]) -> None:
    """Generate one reply in transformers' own loop, for a model that cannot be batched.

    The sampler still chooses each token, and `is_done` is asked after each. So the reply is sampled
    and ended as it would be in a batch.
    """

    def force_samplers_choice(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """Let the sampler pick the next token, and return scores that allow no other."""
        forced = torch.full_like(scores, -torch.inf)
        forced[0, sampler.pick(scores[0].float().cpu())] = 0
        return forced

    def should_stop(ids: torch.Tensor, scores: Any, **others: Any) -> torch.Tensor:
        return torch.tensor([is_done()], device=ids.device)

    model.generation_config = GenerationConfig()  # without the sampling defaults of its repository
    ids = torch.tensor([sampler.prompt], device=model.device)
    model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=sampler.max_length - len(sampler.prompt),
        do_sample=False,
        logits_processor=[force_samplers_choice],
        stopping_criteria=[should_stop],
    )
