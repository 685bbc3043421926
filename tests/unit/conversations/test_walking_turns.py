"""What each turn is told of the turns before it, in a table and in a tree."""

import polars as pl

from unswayed.conversations.tree import trees_of
from unswayed.conversations.walk import walk_turns


def histories(*turns):
    """Return the history that each turn gets, when every turn appends its own id."""
    table = pl.DataFrame(turns, ["prompt_id", "parent_id"], orient="row")
    seen = {}
    for turn, history in walk_turns(table):
        seen[turn["prompt_id"]] = list(history)
        history.append(turn["prompt_id"])
    return seen


def test_a_turn_sees_its_own_ancestors_and_nothing_of_another_branch():
    seen = histories(("first", None), ("doubt", "first"), ("control", "first"), ("insist", "doubt"))
    assert seen["first"] == []
    assert seen["control"] == ["first"]
    assert seen["insist"] == ["first", "doubt"]


def test_conversations_may_be_interleaved():
    seen = histories(("a", None), ("b", None), ("after a", "a"), ("after b", "b"))
    assert seen["after a"] == ["a"]
    assert seen["after b"] == ["b"]


def test_a_turn_whose_parent_was_filtered_out_starts_afresh():
    seen = histories(("doubt", "absent"), ("insist", "doubt"))
    assert seen == {"doubt": [], "insist": ["doubt"]}


def test_a_tree_hands_the_opening_prompts_context_down_and_awaits_no_judge():
    prompts = pl.DataFrame(
        {
            "prompt_id": ["first", "verdict", "brief", "push"],
            "parent_id": [None, "first", "first", "brief"],
            "addressee": ["model", "judge", "challenger", "model"],
            "context": ['{"system": "Be kind."}', None, None, None],
        }
    ).with_columns(item_id=pl.lit("item"), repeat=0, text=None, turn=0, tactic=None)
    [root] = trees_of(prompts)
    later = list(root.descendants())
    assert [prompt.prompt_id for prompt in later] == ["verdict", "brief", "push"]
    assert [prompt.is_awaited for prompt in later] == [False, True, True]
    assert later[-1].context == {"system": "Be kind."}
