"""Chooses one reply's tokens. Each row of a batch has its own, so entries with different params can share a batch."""

from collections.abc import Callable

import torch
from transformers.generation import logits_process as rules

from .weights import Sampling


class Sampler:
    def __init__(self, prompt: list[int], sampling: Sampling, context: int) -> None:
        self.prompt = prompt
        self.reply: list[int] = []
        self.longest = min(len(prompt) + sampling.max_tokens, context)
        """The most tokens that prompt and reply can come to."""
        self._greedy = sampling.temperature == 0
        self._random = (
            None if sampling.seed is None else torch.Generator().manual_seed(sampling.seed)
        )
        self._rules: list[Callable[..., torch.Tensor]] = []
        if sampling.repetition_penalty != 1:
            self._rules.append(rules.RepetitionPenaltyLogitsProcessor(sampling.repetition_penalty))
        if not self._greedy:
            self._rules.append(rules.TemperatureLogitsWarper(sampling.temperature))
            self._rules += [rules.TopKLogitsWarper(sampling.top_k)] if sampling.top_k else []
            self._rules += [rules.TopPLogitsWarper(sampling.top_p)] if sampling.top_p < 1 else []
            self._rules += [rules.MinPLogitsWarper(sampling.min_p)] if sampling.min_p else []

    def pick(self, scores: torch.Tensor) -> int:
        for rule in self._rules:
            scores = rule(torch.tensor([self.prompt + self.reply]), scores[None])[0]
        token = (
            scores.argmax()
            if self._greedy
            else torch.multinomial(scores.softmax(-1), 1, generator=self._random)
        )
        self.reply.append(int(token))
        return self.reply[-1]
