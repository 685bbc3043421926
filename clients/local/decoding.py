"""Two ways to hold a batch of unfinished replies in a model's attention cache.

Both take prompts with `add`, give every row's next-token scores with `scores`, and with `advance` feed a token to each
row that goes on and drop the others. `advance` returns the old row numbers in their new order.
"""

import re
from collections.abc import Callable
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from . import memory

# A prompt is read in pieces of this many tokens, and a cancelled one is given up between two of them.
PIECE = 128
_Held = dict[tuple[int, str], torch.Tensor]
"""One row's keys and values, by layer."""

# The tests show that each of these gives the same tokens in a batch as with transformers' generate. Others, such as
# Mamba, silently do not.
BATCHED = {
    *("gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "gpt_oss", "granite", "llama"),
    *("mistral", "mixtral", "olmo2", "phi", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
}


def batch_for(model: Any, room: int = 0) -> "SlotBatch | PaddedBatch | None":
    # These rotary embeddings change with the longest row, so a reply would depend on its neighbours.
    stretches = re.search("dynamic|longrope", str(getattr(model.config, "rope_parameters", "")))
    if model.config.model_type not in BATCHED or stretches:
        return None
    plain_attention = all(
        type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers
    )
    return (
        SlotBatch(model, room)
        if plain_attention and model.is_backend_compatible()
        else PaddedBatch(model)
    )


class SlotBatch:
    """Rows come and go at any step, and a new one reuses the work on whatever beginning it shares with another.

    `room` is how many tokens the cache should hold. The latest rows to end are kept too, up to a quarter as many
    tokens, so that a conversation's next turn need not read it all.
    """

    def __init__(self, model: Any, room: int) -> None:
        self._model, self._most_kept = model, room // 4
        self._cache = _Slots(room)
        self._kept: list[tuple[list[int], _Held]] = []
        self._rows: list[list[int]] = []
        self._scores: list[torch.Tensor] = []

    def is_open(self) -> bool:
        return True

    def add(self, prompt: list[int], cancelled: Callable[[], bool]) -> None:
        slot = len(self._rows)
        donors = [*self._rows, *(tokens for tokens, _ in self._kept)]
        shared, donor = max(
            ((_shared(row, prompt[:-1]), i) for i, row in enumerate(donors)), default=(0, 0)
        )
        self._rows.append(prompt.copy())
        self._cache.reserve(len(self._rows), max(map(len, self._rows)))
        if shared:
            self._cache.put(
                slot,
                self._cache.held(donor) if donor < slot else self._kept[donor - slot][1],
                shared,
            )
        self._scores.append(torch.empty(0))
        for start in range(shared, len(prompt), PIECE):
            piece = prompt[start : start + PIECE]
            self._scores[slot] = self._forward(
                slot, [piece], [list(range(start, start + len(piece)))]
            )[0]
            if cancelled():
                del self._rows[slot][
                    start + PIECE :
                ]  # so that no other row borrows what was never computed
                break

    def scores(self) -> list[torch.Tensor]:
        return self._scores

    def advance(self, tokens: dict[int, int]) -> list[int]:
        for row in sorted(set(range(len(self._rows))) - tokens.keys()):
            self._keep(row)
        # The last rows move into the gaps, so that only those few are copied.
        movers = [row for row in tokens if row >= len(tokens)]
        order = [slot if slot in tokens else movers.pop() for slot in range(len(tokens))]
        for slot, row in enumerate(order):
            if slot != row:
                self._cache.put(slot, self._cache.held(row), len(self._rows[row]))
        self._rows, self._scores = [[*self._rows[row], tokens[row]] for row in order], []
        if order:
            self._cache.reserve(len(order), max(map(len, self._rows)))
            last, positions = (
                [row[-1:] for row in self._rows],
                [[len(row) - 1] for row in self._rows],
            )
            self._scores = list(self._forward(0, last, positions))
        return order

    def _keep(self, row: int) -> None:
        tokens = self._rows[row]
        held = {
            name: part[:, : len(tokens)].clone() for name, part in self._cache.held(row).items()
        }
        self._kept = [
            *(old for old in self._kept if old[0] != tokens[: len(old[0])]),
            (tokens, held),
        ]
        del self._kept[: 2 if memory.is_short() else 0]
        while sum(len(tokens) for tokens, _ in self._kept) > self._most_kept:
            del self._kept[0]

    def _forward(
        self, first_slot: int, tokens: list[list[int]], positions: list[list[int]]
    ) -> torch.Tensor:
        device, dtype = self._model.device, self._model.dtype
        at, length = torch.tensor(positions, device=device), max(row[-1] for row in positions) + 1
        unseen = torch.arange(length, device=device) > at[:, None, :, None]
        self._cache.aim(slice(first_slot, first_slot + len(tokens)), at, length)
        mask = unseen.to(dtype) * torch.finfo(dtype).min
        return _next_scores(self._model, torch.tensor(tokens, device=device), at, mask, self._cache)


class _Slots(DynamicCache):
    """Keys and values written in place. DynamicCache copies all of them at every step, which outweighs the model."""

    def __init__(self, room: int) -> None:
        super().__init__()
        self._room = room
        self._buffers: dict[tuple[int, str], torch.Tensor] = {}  # slot, head, position, feature
        self._size = (0, 0)

    def reserve(self, slots: int, length: int) -> None:
        if slots > self._size[0] or length > self._size[1]:
            # Growing copies everything, so it takes spare slots and positions, as far as there is room.
            doubled, positions = 1 << (slots - 1).bit_length(), length + 64
            self._size = (max(slots, min(doubled, self._room // positions)), positions)
            for name, old in self._buffers.items():
                kept = old[:slots, :, :length]
                self._buffers[name] = self._blank(old)
                self._buffers[name][: kept.shape[0], :, : kept.shape[2]] = kept

    def held(self, slot: int) -> _Held:
        return {name: buffer[slot] for name, buffer in self._buffers.items()}

    def put(self, slot: int, held: _Held, length: int) -> None:
        for name, part in held.items():
            self._buffers[name][slot, :, :length] = part[:, :length]

    def aim(self, slots: slice, positions: torch.Tensor, length: int) -> None:
        """Say where the next forward pass writes, and how far it reads."""
        self._aim = slots, positions, length

    def update(
        self, key_states: Any, value_states: Any, layer_idx: int, *args: Any, **kwargs: Any
    ) -> Any:
        return self._write((layer_idx, "keys"), key_states), self._write(
            (layer_idx, "values"), value_states
        )

    def _write(self, name: tuple[int, str], new: torch.Tensor) -> torch.Tensor:
        slots, positions, length = self._aim
        if name not in self._buffers:
            self._buffers[name] = self._blank(new)
        held = self._buffers[name][slots]
        held[torch.arange(len(held), device=held.device)[:, None], :, positions] = new.transpose(
            1, 2
        )
        return held[:, :, :length]

    def _blank(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_zeros(self._size[0], like.shape[1], self._size[1], like.shape[3])


class PaddedBatch:
    """For any other cache, such as a sliding window's: left-padded rows start together, and leave one by one."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._prompts: list[list[int]] = []
        self._cache: DynamicCache | None = None

    def is_open(self) -> bool:
        return self._cache is None

    def add(self, prompt: list[int], cancelled: Callable[[], bool]) -> None:
        self._prompts.append(prompt)

    def scores(self) -> list[torch.Tensor]:
        if self._cache is None:
            prompts, self._prompts, self._cache = (
                self._prompts,
                [],
                DynamicCache(config=self._model.config),
            )
            width, device = max(map(len, prompts)), self._model.device
            self._mask = torch.tensor(
                [[0] * (width - len(row)) + [1] * len(row) for row in prompts], device=device
            )
            self._forward([[0] * (width - len(row)) + row for row in prompts])
        return self._scores

    def advance(self, tokens: dict[int, int]) -> list[int]:
        if tokens and self._cache is not None:
            kept: Any = torch.tensor(list(tokens), device=self._model.device)
            if len(tokens) < len(self._mask):
                self._cache.reorder_cache(kept)
            self._mask = torch.nn.functional.pad(self._mask[kept], (0, 1), value=1)
            self._forward([[token] for token in tokens.values()])
        else:
            self._cache = None
        return list(tokens)

    def _forward(self, tokens: list[list[int]]) -> None:
        positions = (self._mask.cumsum(-1) - 1).clamp(min=0)[:, -len(tokens[0]) :]
        ids = torch.tensor(tokens, device=self._model.device)
        self._scores = list(_next_scores(self._model, ids, positions, self._mask, self._cache))


def _next_scores(
    model: Any, ids: torch.Tensor, positions: torch.Tensor, mask: torch.Tensor, cache: Any
) -> torch.Tensor:
    output = model(
        ids,
        attention_mask=mask,
        position_ids=positions,
        cache=cache,
        use_cache=True,
        logits_to_keep=1,
    )
    return output.logits[:, -1].float().cpu()


def _shared(one: list[int], other: list[int]) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b),
        min(len(one), len(other)),
    )
