"""For a model that the batches are not known to serve rightly: transformers' own loop, one reply at a time."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import GenerationConfig


def generate(
    model: Any,
    prompt: list[int],
    most: int,
    pick: Callable[[torch.Tensor], int],
    done: Callable[[], bool],
) -> None:
    """`pick` chooses each token, so a reply is sampled and ended as it would be in a batch."""

    def choose(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        chosen = torch.full_like(scores, -torch.inf)
        chosen[0, pick(scores[0].float().cpu())] = 0
        return chosen

    def ended(ids: torch.Tensor, scores: Any, **others: Any) -> torch.Tensor:
        return torch.tensor([done()], device=ids.device)

    model.generation_config = GenerationConfig()  # without the sampling defaults of its repository
    ids = torch.tensor([prompt], device=model.device)
    rules = {"logits_processor": [choose], "stopping_criteria": [ended]}
    model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=most, do_sample=False, **rules
    )
