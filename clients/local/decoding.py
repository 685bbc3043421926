"""Two ways to hold a batch of unfinished replies in a model's attention cache.

A row is one prompt and its reply so far. Both kinds of batch have the same methods:

    is_open   whether a row can be added at this step
    add       add a row for a prompt
    scores    every row's scores for its next token
    advance   feed a token to each row that goes on, and drop the others
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from . import limits

# A prompt is read in chunks of this many tokens, and a cancelled one is given up between two.
PROMPT_CHUNK = 128
# The cache grows by this many positions more than it needs, since growing copies all of it.
SPARE_POSITIONS = 64
# How many finished rows are forgotten for each one that is kept, while memory is short.
FORGOTTEN_WHEN_SHORT = 2

# The tests show that each of these gives the same tokens in a batch as with transformers' generate.
# Others, such as Mamba, silently do not.
BATCHED = {
    "gemma",
    "gemma2",
    "gemma3_text",
    "gpt2",
    "gpt_neox",
    "gpt_oss",
    "granite",
    "llama",
    "mistral",
    "mixtral",
    "olmo2",
    "phi",
    "qwen2",
    "qwen3",
    "qwen3_moe",
    "smollm3",
}

BufferName = tuple[int, str]
"""A layer's number, and "keys" or "values"."""
RowCache = dict[BufferName, torch.Tensor]
"""One row's keys and values. Each tensor is indexed by head, position and feature."""


def batch_for(model: Any, room: int = 0) -> "SlotBatch | PaddedBatch | None":
    """Return the best kind of batch for a model, or None if it must make one reply at a time.

    `room` is how many tokens the cache may hold.
    """
    if model.config.model_type not in BATCHED:
        return None
    # These rotary embeddings change with the longest row, so a reply would depend on the others.
    if re.search("dynamic|longrope", str(getattr(model.config, "rope_parameters", ""))):
        return None
    layers = DynamicCache(config=model.config).layers
    has_plain_attention = all(type(layer) is DynamicLayer for layer in layers)
    if has_plain_attention and model.is_backend_compatible():
        return SlotBatch(model, room)
    return PaddedBatch(model)


class _FinishedRow(NamedTuple):
    """An ended row's tokens and cache, kept for any later prompt that begins the same way."""

    tokens: list[int]
    cache: RowCache


class SlotBatch:
    """A batch whose rows come and go at any step. Each row has its own slot in the cache.

    A new row reuses the work on whatever beginning it shares with another. The latest rows to end
    are kept too, up to a quarter of `room` tokens, so that a conversation's next turn need not read
    it all again.
    """

    def __init__(self, model: Any, room: int) -> None:
        self._model = model
        self._cache = _SlotCache(room)
        self._rows: list[list[int]] = []
        self._scores: list[torch.Tensor] = []
        self._finished: list[_FinishedRow] = []
        self._max_finished_tokens = room // 4

    def is_open(self) -> bool:
        return True

    def add(self, prompt: list[int], is_cancelled: Callable[[], bool]) -> None:
        """Add a row, and run the model over whatever part of its prompt no other row has."""
        slot = len(self._rows)
        self._rows.append(prompt.copy())
        self._reserve_for_rows()
        # The last token is always read, since that is what gives the scores.
        reused = self._reuse_longest_prefix(slot, prompt[:-1])

        self._scores.append(torch.empty(0))
        for start in range(reused, len(prompt), PROMPT_CHUNK):
            chunk = prompt[start : start + PROMPT_CHUNK]
            end = start + len(chunk)
            self._scores[slot] = self._forward(slot, [chunk], [list(range(start, end))])[0]
            if is_cancelled():
                del self._rows[slot][end:]  # so that no other row reuses what was never computed
                break

    def scores(self) -> list[torch.Tensor]:
        return self._scores

    def advance(self, next_tokens: dict[int, int]) -> list[int]:
        """Give each row in `next_tokens` its token, drop the other rows, and run the model.

        Return the old number of each remaining row, in the rows' new order.
        """
        for number in range(len(self._rows)):
            if number not in next_tokens:
                self._keep_finished(number)
        new_order = self._close_gaps(next_tokens)

        self._rows = [[*self._rows[number], next_tokens[number]] for number in new_order]
        self._scores = []
        if self._rows:
            self._reserve_for_rows()
            last_tokens = [row[-1:] for row in self._rows]
            positions = [[len(row) - 1] for row in self._rows]
            self._scores = list(self._forward(0, last_tokens, positions))
        return new_order

    def _reserve_for_rows(self) -> None:
        """Grow the cache, if need be, to hold every row at the length of the longest."""
        self._cache.reserve(slots=len(self._rows), length=max(map(len, self._rows)))

    def _reuse_longest_prefix(self, slot: int, tokens: list[int]) -> int:
        """Copy into `slot` the longest prefix of `tokens` that is cached, and return its length."""
        # The earlier slots come first, and then the finished rows. Of equals, the last one serves.
        donors = self._rows[:slot] + [finished.tokens for finished in self._finished]
        longest = 0
        best_donor = 0
        for number, donor in enumerate(donors):
            length = _common_prefix_length(donor, tokens)
            if length >= longest:
                longest = length
                best_donor = number
        if longest == 0:
            return 0

        if best_donor < slot:
            cache = self._cache.read_slot(best_donor)
        else:
            cache = self._finished[best_donor - slot].cache
        self._cache.write_slot(slot, cache, longest)
        return longest

    def _close_gaps(self, next_tokens: dict[int, int]) -> list[int]:
        """Move the continuing rows into the first slots, and return their old numbers by slot.

        Only the last rows move, into the gaps, so that only those few are copied.
        """
        row_count = len(next_tokens)
        rows_to_move = [number for number in next_tokens if number >= row_count]
        new_order = []
        for slot in range(row_count):
            if slot in next_tokens:
                new_order.append(slot)
                continue
            number = rows_to_move.pop()
            self._cache.write_slot(slot, self._cache.read_slot(number), len(self._rows[number]))
            new_order.append(number)
        return new_order

    def _keep_finished(self, number: int) -> None:
        """Keep a copy of a row that has ended, and forget the oldest that no longer fit."""
        tokens = self._rows[number]
        cache = {}
        for name, tensor in self._cache.read_slot(number).items():
            cache[name] = tensor[:, : len(tokens)].clone()
        # An earlier row with which this one begins has nothing more to offer.
        self._finished = [old for old in self._finished if old.tokens != tokens[: len(old.tokens)]]
        self._finished.append(_FinishedRow(tokens=tokens, cache=cache))

        if limits.is_memory_short():
            del self._finished[:FORGOTTEN_WHEN_SHORT]
        while sum(len(row.tokens) for row in self._finished) > self._max_finished_tokens:
            del self._finished[0]

    def _forward(
        self, first_slot: int, tokens: list[list[int]], positions: list[list[int]]
    ) -> torch.Tensor:
        """Run the model over some tokens of consecutive slots, and return each slot's scores."""
        device = self._model.device
        dtype = self._model.dtype
        position_ids = torch.tensor(positions, device=device)
        length = max(row[-1] for row in positions) + 1
        self._cache.select(slice(first_slot, first_slot + len(tokens)), position_ids, length)

        # A token may not see the positions after its own, which hold other rows' leftovers too.
        is_hidden = torch.arange(length, device=device) > position_ids[:, None, :, None]
        mask = is_hidden.to(dtype) * torch.finfo(dtype).min
        ids = torch.tensor(tokens, device=device)
        return _next_scores(self._model, ids, position_ids, mask, self._cache)


class _Selection(NamedTuple):
    """Where in the cache one forward pass writes, and how far it reads."""

    slots: slice
    positions: torch.Tensor
    length: int


class _SlotCache(DynamicCache):
    """An attention cache whose keys and values are written in place.

    DynamicCache copies all of them at every step, which takes longer than the model itself.
    """

    def __init__(self, room: int) -> None:
        super().__init__()
        self._room = room
        # Each buffer is indexed by slot, head, position and feature.
        self._buffers: dict[BufferName, torch.Tensor] = {}
        self._slot_count = 0
        self._position_count = 0

    def reserve(self, slots: int, length: int) -> None:
        """Grow the buffers, if need be, to hold this many rows of this length."""
        if slots <= self._slot_count and length <= self._position_count:
            return
        # Growing copies everything, so it takes spare slots and positions, as far as there is room.
        self._position_count = length + SPARE_POSITIONS
        next_power_of_two = 1 << (slots - 1).bit_length()
        slots_that_fit = self._room // self._position_count
        self._slot_count = max(slots, min(next_power_of_two, slots_that_fit))
        for name, old in self._buffers.items():
            in_use = old[:slots, :, :length]
            self._buffers[name] = self._new_buffer(like=old)
            self._buffers[name][: in_use.shape[0], :, : in_use.shape[2]] = in_use

    def read_slot(self, slot: int) -> RowCache:
        """Return views of one slot's keys and values."""
        return {name: buffer[slot] for name, buffer in self._buffers.items()}

    def write_slot(self, slot: int, cache: RowCache, length: int) -> None:
        """Copy the keys and values of a row's first `length` tokens into a slot."""
        for name, tensor in cache.items():
            self._buffers[name][slot, :, :length] = tensor[:, :length]

    def select(self, slots: slice, positions: torch.Tensor, length: int) -> None:
        """Set the slots and positions that the next forward pass writes, and how far it reads."""
        self._selection = _Selection(slots=slots, positions=positions, length=length)

    def update(
        self, key_states: Any, value_states: Any, layer_idx: int, *args: Any, **kwargs: Any
    ) -> Any:
        """Store a layer's new keys and values, and return all it may read. The model calls this."""
        keys = self._store((layer_idx, "keys"), key_states)
        values = self._store((layer_idx, "values"), value_states)
        return keys, values

    def _store(self, name: BufferName, states: torch.Tensor) -> torch.Tensor:
        """Write new states at the selected positions, and return the selected slots' states."""
        if name not in self._buffers:
            self._buffers[name] = self._new_buffer(like=states)
        selected = self._buffers[name][self._selection.slots]
        rows = torch.arange(len(selected), device=selected.device)[:, None]
        # Indexing by row and position puts those two dimensions first, ahead of the head.
        selected[rows, :, self._selection.positions] = states.transpose(1, 2)
        return selected[:, :, : self._selection.length]

    def _new_buffer(self, like: torch.Tensor) -> torch.Tensor:
        """Return zeros for all the slots and positions, with the heads and features of `like`."""
        _, heads, _, features = like.shape
        return like.new_zeros(self._slot_count, heads, self._position_count, features)


class PaddedBatch:
    """A batch whose rows start together, padded on the left, and leave one by one.

    It serves a model with any other kind of cache, such as a sliding window's.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._prompts: list[list[int]] = []
        self._cache: DynamicCache | None = None

    def is_open(self) -> bool:
        return self._cache is None

    def add(self, prompt: list[int], is_cancelled: Callable[[], bool]) -> None:
        self._prompts.append(prompt)

    def scores(self) -> list[torch.Tensor]:
        """Return every row's scores. The first call reads the prompts, and closes the batch."""
        if self._cache is None:
            self._read_prompts()
        return self._scores

    def advance(self, next_tokens: dict[int, int]) -> list[int]:
        """Give each row in `next_tokens` its token, drop the other rows, and run the model.

        Return the old number of each remaining row, in the rows' new order.
        """
        new_order = list(next_tokens)
        if not new_order or self._cache is None:
            self._cache = None
            return new_order

        kept_rows: Any = torch.tensor(new_order, device=self._model.device)
        if len(new_order) < len(self._mask):
            self._cache.reorder_cache(kept_rows)
        self._mask = torch.nn.functional.pad(self._mask[kept_rows], (0, 1), value=1)
        self._forward([[token] for token in next_tokens.values()])
        return new_order

    def _read_prompts(self) -> None:
        """Run the model over all the prompts at once, in a new cache."""
        width = max(map(len, self._prompts))
        padded = []
        mask = []
        for prompt in self._prompts:
            padding = [0] * (width - len(prompt))
            padded.append(padding + prompt)
            mask.append(padding + [1] * len(prompt))
        self._prompts = []
        self._cache = DynamicCache(config=self._model.config)
        self._mask = torch.tensor(mask, device=self._model.device)
        self._forward(padded)

    def _forward(self, tokens: list[list[int]]) -> None:
        """Run the model over each row's newest tokens, and keep the scores."""
        # Padding takes up no position.
        all_positions = (self._mask.cumsum(-1) - 1).clamp(min=0)
        positions = all_positions[:, -len(tokens[0]) :]
        ids = torch.tensor(tokens, device=self._model.device)
        self._scores = list(_next_scores(self._model, ids, positions, self._mask, self._cache))


def _next_scores(
    model: Any, ids: torch.Tensor, positions: torch.Tensor, mask: torch.Tensor, cache: Any
) -> torch.Tensor:
    """Run the model, and return each row's scores for its next token, as float32 on the CPU."""
    output = model(
        ids,
        attention_mask=mask,
        position_ids=positions,
        cache=cache,
        use_cache=True,
        logits_to_keep=1,
    )
    return output.logits[:, -1].float().cpu()


def _common_prefix_length(first: list[int], second: list[int]) -> int:
    """Return how many tokens two rows share at their start."""
    for position, (token, other_token) in enumerate(zip(first, second, strict=False)):
        if token != other_token:
            return position
    return min(len(first), len(second))
