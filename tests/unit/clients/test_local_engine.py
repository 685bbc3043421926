"""The local engine, on tiny models with random weights. PyTorch makes all of these slow."""

import asyncio
import json

import pytest

from unswayed.clients.local import connect
from unswayed.schemas.model import Model


def say(client, text):
    return client.complete([{"role": "user", "content": text}])


@pytest.mark.slow
@pytest.mark.parametrize(("family", "kind"), [("Llama", "SlotBatch"), ("Mistral", "PaddedBatch")])
def test_rows_that_come_and_go_score_as_each_would_alone(family, kind):
    import torch
    import transformers

    from unswayed.clients.local.decoding import batch_for

    torch.manual_seed(0)
    shape = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    window = {"sliding_window": 6} if family == "Mistral" else {}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=50, num_hidden_layers=2, initializer_range=0.3, **shape, **window
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    batch = batch_for(model, room=800)
    assert type(batch).__name__ == kind

    # A prompt, and how many tokens follow it. Some share a beginning, one is read in chunks,
    # and one outgrows the cache.
    waiting = [
        ([1, 2, 3], 2),
        ([1, 2, 3, 4, 5], 80),
        ([9], 5),
        ([1, 2, 3], 1),
        ([1, 2, 7] * 50, 3),
        ([4, 4], 9),
    ]
    rows = []
    with torch.inference_mode():
        if kind == "SlotBatch":
            # A prompt that is cancelled half read must lend no more than that half.
            batch.add([1, 2, 7] * 50, lambda: True)
            rows.append(([1, 2, 7] * 42 + [1, 2], 0))
            waiting.insert(0, ([1, 2, 7] * 50, 1))
        while waiting or rows:
            while waiting and len(rows) < 3 and batch.is_open():
                rows.append(waiting.pop(0))
                batch.add(rows[-1][0], lambda: False)
            for (tokens, _), scores in zip(rows, batch.scores(), strict=True):
                torch.testing.assert_close(
                    scores, model(torch.tensor([tokens])).logits[0, -1], atol=1e-3, rtol=0
                )
            going_on = {i: int(torch.randint(50, ())) for i, (_, left) in enumerate(rows) if left}
            rows = [([*rows[i][0], going_on[i]], rows[i][1] - 1) for i in batch.advance(going_on)]


@pytest.mark.slow
@pytest.mark.parametrize(("room", "read"), [(400, 2), (16, 7)])
def test_a_next_turn_reads_only_its_new_tokens_if_the_last_was_kept(room, read):
    import torch

    from unswayed.clients.local.decoding import batch_for

    _, model = tiny("llama", sliding_window=None)
    batch = batch_for(model, room)
    lengths = []
    with torch.inference_mode():
        alone = model(torch.tensor([[1, 2, 3, 4, 5, 6, 7]])).logits[0, -1]
        for prompt in ([1, 2, 3, 4, 5], [9, 8]):  # the second overwrites the first one's slot
            batch.add(prompt, lambda: False)
            batch.advance({})
        model.register_forward_pre_hook(lambda _, given: lengths.append(given[0].shape[1]))
        batch.add([1, 2, 3, 4, 5, 6, 7], lambda: False)
    assert lengths == [read]
    torch.testing.assert_close(batch.scores()[0], alone, atol=1e-3, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(("room", "slots"), [(10_000, 8), (1000, 6), (0, 5)])
def test_spare_slots_are_taken_only_as_far_as_there_is_room(room, slots):
    import torch

    from unswayed.clients.local.decoding import batch_for

    _, model = tiny("llama", sliding_window=None)
    batch = batch_for(model, room)
    with torch.inference_mode():
        for first in range(5):
            batch.add([first] + [7] * 99, lambda: False)
    assert {len(buffer) for buffer in batch._cache._buffers.values()} == {slots}


@pytest.mark.slow
def test_without_bfloat16_every_architecture_scores_as_in_float32(monkeypatch):
    import copy

    import torch

    from unswayed.clients.local import cpu
    from unswayed.clients.local.decoding import BATCHED

    monkeypatch.setattr(cpu, "has_bfloat16", lambda: False)
    ids = torch.tensor([[1, 2, 7] * 3])
    for family, settings in [*((family, {}) for family in sorted(BATCHED)), *UNBATCHED.items()]:
        model = tiny(family, **settings)[1].bfloat16()
        wide = copy.deepcopy(model).float()
        cpu.lay_out(model)
        assert torch.nn.Linear not in map(type, model.modules())
        with torch.inference_mode():
            torch.testing.assert_close(
                model(ids).logits, wide(ids).logits, atol=2e-3, rtol=0, msg=family
            )


LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 4,
    "long_factor": [9.0] * 4,
}
UNBATCHED = {
    "mamba": {},
    "phi3": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 12},
    "llama": {"rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0}},
}
CHANNELS = ["<|channel|>", "<|message|>", "<|end|>", "<|start|>", "<|return|>"]


def tiny(family, **settings):
    """Random weights, and a tokenizer for which each number below 50 is a token."""
    import tokenizers
    import torch
    import transformers

    words = [*map(str, range(42)), "analysis", "final", "assistant", *CHANNELS]
    plain = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "0")
    )
    plain.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    plain.decoder = tokenizers.decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain, eos_token="<|return|>", extra_special_tokens=CHANNELS
    )
    tokenizer.chat_template = "{{ messages[-1].content }}"
    shape = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    shape |= {
        "head_dim": 8,
        "sliding_window": 6,
        "moe_intermediate_size": 8,
        "num_local_experts": 4,
    }
    shape |= {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "pad_token_id": 0,
        "bos_token_id": 0,
        "eos_token_id": 49,
    }
    shape |= {
        "vocab_size": 50,
        "num_hidden_layers": 2,
        "initializer_range": 0.3,
        "tie_word_embeddings": False,
    }
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(family, **shape | settings)
    )
    return tokenizer, model.eval()


def served(tokenizer, model, prompts, monkeypatch):
    from unswayed.clients.local import engine

    async def scenario():
        client = connect(Model(model="transformers/tiny", params={"max_tokens": 12}), None)
        replies = await asyncio.gather(
            *(say(client, " ".join(map(str, prompt))) for prompt in prompts)
        )
        await client.close()
        return replies

    monkeypatch.setattr(engine, "load_model", lambda *source: (tokenizer, model))
    return asyncio.run(scenario())


@pytest.mark.slow
def test_every_architecture_gives_the_tokens_of_transformers_generate(monkeypatch):
    import torch

    from unswayed.clients.local.decoding import BATCHED, batch_for
    from unswayed.clients.local.sampler import Sampler

    samplers = []
    made = Sampler.__init__
    monkeypatch.setattr(
        Sampler, "__init__", lambda self, *given: samplers.append(self) or made(self, *given)
    )
    prompts = [[1, 2, 3], [1, 2, 3, 4, 5], [9], [1, 2, 7] * 9]
    # A window chooses the other kind of batch. These three cannot do without one.
    unwindowed = [
        (family, {"sliding_window": None})
        for family in BATCHED - {"gemma2", "gemma3_text", "gpt_oss"}
    ]
    for family, settings in [
        *((family, {}) for family in sorted(BATCHED)),
        *unwindowed,
        *UNBATCHED.items(),
    ]:
        tokenizer, model = tiny(family, **settings)
        assert (batch_for(model) is None) == (settings is UNBATCHED.get(family))
        alone = [
            model.generate(
                ids, attention_mask=torch.ones_like(ids), max_new_tokens=12, do_sample=False
            )[0].tolist()
            for ids in (torch.tensor([prompt]) for prompt in prompts)
        ]
        samplers.clear()
        served(tokenizer, model, prompts, monkeypatch)
        assert [sampler.prompt + sampler.reply for sampler in samplers if sampler.reply] == alone, (
            family
        )


@pytest.mark.slow
def test_a_local_models_reasoning_channel_is_kept_apart(monkeypatch):
    from unswayed.clients.local.sampler import Sampler

    tokenizer, model = tiny("gpt_oss")
    script = "<|channel|> analysis <|message|> 7 <|end|>"
    script += " <|start|> assistant <|channel|> final <|message|> 8 <|return|>"
    tokens = iter(tokenizer.convert_tokens_to_ids(script.split()))
    monkeypatch.setattr(
        Sampler, "pick", lambda self, scores: self.reply.append(next(tokens)) or self.reply[-1]
    )
    [reply] = served(tokenizer, model, [[1]], monkeypatch)
    assert reply.message == {"role": "assistant", "content": "8", "reasoning_content": "7"}


@pytest.mark.slow
def test_no_kernel_is_fetched_even_if_the_models_config_names_one(tmp_path, monkeypatch):
    from unswayed.clients.local.loading import load_model

    for part in tiny("llama"):
        part.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | {
        "attn_implementation": "lab/attention"
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr("socket.socket.connect", lambda *where: pytest.fail("it tried to connect"))
    _, model = load_model(str(tmp_path), None)
    assert model.use_kernels is False
    assert model.config._attn_implementation == "sdpa"
