"""What `--model` does to a sweep."""

from made_up import sweep_of

from unswayed.runs.choosing import choose_sweep


def test_an_entry_that_is_named_twice_in_different_ways_runs_once():
    chosen = choose_sweep(sweep_of("a", "b"), ["b", "openai/b"])
    assert [model.name for model in chosen.models] == ["b"]


def test_a_base_is_kept_only_if_it_is_chosen_too():
    sweep = sweep_of("main", ("pr", "main"))
    assert choose_sweep(sweep, ["pr", "main"]).models[0].base == "main"
    assert choose_sweep(sweep, ["pr"]).models[0].base is None
