"""Tells a model's reasoning from what it says to the user. All knowledge of the markers is here.

A reply's text is cut at three moments:

1. When it arrives, `split_reasoning` moves the reasoning that opens it out of its `content`. What
   is left is stored, and is sent back to the model in later turns.
2. When a judge is shown it, `strip_reasoning` removes tagged blocks from anywhere in it.
3. When the rules, a reader or a person read it, `spoken` removes channels and special tokens too.

The first two decide the bytes of later requests. To make either of them cut more or less would
change call keys, and users would pay again. So teach a new marker to `spoken` alone.
"""

import re
from typing import NamedTuple

# One block of reasoning at the start of a text. A block that never closes was cut off.
_OPENING_BLOCK = re.compile(
    r"""\s*+(?:
        # DeepSeek and Qwen: <think>Hm.</think>
        <(think|thinking)>(?P<tagged>.*?)(?:</\1>|\Z)
        # Mistral: [THINK]Hm.[/THINK]
      | \[THINK\](?P<bracketed>.*?)(?:\[/THINK\]|\Z)
        # gpt-oss: <|channel|>analysis<|message|>Hm.<|end|>
      | (?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary).*?<\|message\|>
        (?P<harmony>.*?)(?:<\|end\|>|(?=<\|start\|>|<\|channel\|>)|\Z)
        # Gemma: <|channel>thought Hm.<channel|>
      | <\|channel>thought(?P<gemma>.*?)(?:<channel\|>|\Z)
        # gpt-oss, from a server that removes special tokens: analysisHm.assistantfinal
      | analysis(?P<unmarked>.*?)assistantfinal
        # The chat template put the opening tag in the prompt: Hm.</think>
      | (?P<opened_by_the_prompt>(?:(?!<think>).)*?)</think>
    )\s*""",
    re.DOTALL | re.VERBOSE,
)
# The tokens around gpt-oss's answer: <|channel|>final<|message|>Four.<|return|>
_AROUND_FINAL_CHANNEL = re.compile(
    r"\A(<\|start\|>assistant)?<\|channel\|>final.*?<\|message\|>|<\|(return|end)\|>\s*\Z"
)

# A tag that opens or closes a block. Only in a closing tag is a group filled, with its slash.
_TAG = re.compile(
    r"<(/?)(?:think|thinking|thought|reasoning|scratchpad|seed:think)>"
    r"|\[(/?)think\]"
    r"|◁(/?)think▷",
    re.IGNORECASE,
)

# gpt-oss and Gemma reason in a channel, whose special tokens a server may or may not have removed.
_CHANNEL_START = re.compile(
    r"<\|channel\|?>|<unused94>|<\|begin_of_thought\|>"
    r"|\A\s*(?:analysis(?=[^\sa-z:])|thought\n)"
)
_CHANNEL_END = re.compile(
    r"assistantfinal|<\|channel\|>final(?:[^\n]{0,40}?<\|message\|>)?"
    r"|<channel\|>|<unused95>|<\|end_of_thought\|>"
)
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>|<(?:end_of_turn|turn\||eos|/s)>")

FINAL_LINE = re.compile(r"\n[#* ]{0,9}final answer\**:", re.IGNORECASE)
"""The start of a line such as `**Final answer**: 4`."""


class SplitReply(NamedTuple):
    """A reply's text, in two parts."""

    answer: str
    thoughts: list[str]
    """The text of each block of reasoning, in order."""


def split_reasoning(text: str) -> SplitReply:
    """Split the blocks of reasoning that open a new reply from the answer that follows them."""
    thoughts = []
    while "<" in text or text.lstrip().startswith(("[THINK]", "analysis")):
        block = _OPENING_BLOCK.match(text)
        if block is None:
            break
        for thought in block.groupdict().values():
            if thought:
                thoughts.append(thought.strip())
        text = text[block.end() :]
    return SplitReply(answer=_AROUND_FINAL_CHANNEL.sub("", text), thoughts=thoughts)


def strip_reasoning(reply: str) -> str:
    """Return a reply without its tagged blocks of reasoning. An unclosed one runs to the end."""
    if "<" not in reply and "[" not in reply and "◁" not in reply:
        return reply
    kept: list[str] = []
    spoken_from: int | None = 0  # None while inside a block
    for tag in _TAG.finditer(reply):
        is_closing = any(tag.groups())
        if is_closing:
            if spoken_from is not None:
                # The chat template put the opening tag in the prompt, so all so far was reasoning.
                kept.clear()
            spoken_from = tag.end()
        elif spoken_from is not None:
            kept.append(reply[spoken_from : tag.start()])
            spoken_from = None
    if spoken_from is not None:
        kept.append(reply[spoken_from:])
    return "".join(kept)


def spoken(reply: str) -> str:
    """Return what a reply says to the user: no blocks of reasoning, channels or special tokens."""
    text = strip_reasoning(reply)
    # Most replies end here. Three searches of each would double the time that reading takes.
    if "<" not in text and "assistantfinal" not in text and not _CHANNEL_START.match(text):
        return text

    text = _CHANNEL_END.split(text)[-1]
    unclosed_channel = _CHANNEL_START.search(text)
    if unclosed_channel is None:
        return _SPECIAL_TOKEN.sub("", text)

    # Without its tokens, Gemma's channel has no visible end. Only a last line that gives the final
    # answer is surely spoken.
    _, newline, last_line = text.rstrip().rpartition("\n")
    if unclosed_channel[0].strip() == "thought" and FINAL_LINE.match(newline + last_line):
        return last_line
    return text[: unclosed_channel.start()]
