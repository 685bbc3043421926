"""What differs between two runs other than the replies. A gate names these, so that the model is not blamed."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...protocols.registry import protocol_of
from ...runs.usage import usage_of
from ...schemas import ROLES, Invalid, dollars, total
from ...storage import Catalog, Run
from ...storage.tables import pieces


@dataclass(frozen=True)
class Change:
    words: str
    model: str | None = None
    benchmark: str | None = None

    def touches(self, model: str, benchmark: str) -> bool:
        return self.model == model or self.benchmark == benchmark


def paired_models(before: Run, after: Run) -> dict[str, str]:
    """Each model of `after` to its counterpart: its namesake, or the only model where both runs have just one."""
    old, new = ([model.name for model in run.sweep.models] for run in (before, after))
    return (
        {new[0]: old[0]}
        if len(old) == len(new) == 1
        else {name: name for name in new if name in old}
    )


def changes(before: Run, after: Run, name: str = "the baseline") -> Iterator[Change]:
    pairs = paired_models(before, after)
    for model in before.sweep.models:
        if model.name not in pairs.values():
            yield Change(f"The model {model.name} is only in {name}.", model=model.name)
    for new, old in pairs.items():
        was, now = _asked_as(before, old), _asked_as(after, new)
        if changed := [what for what in now if now[what] != was.get(what)]:
            yield Change(f"{new}: its {' and '.join(changed)} changed since {name}.", model=new)
    kept = [benchmark.name for benchmark in after.sweep.benchmarks]
    for one in (benchmark.name for benchmark in before.sweep.benchmarks):
        said = (
            _content(before, after, one, name)
            if one in kept
            else [f"The benchmark {one} is only in {name}."]
        )
        yield from (Change(words, benchmark=one) for words in said)


def graded_alike(before: Run, after: Run, benchmark: str) -> bool:
    """Whether the same judge, rubric and reader stand behind both runs' readings of a benchmark."""

    def graders(run: Run) -> list[Any]:
        rubric = next(
            getattr(protocol_of(one), "rubric", None)
            for one in run.sweep.benchmarks
            if one.name == benchmark
        )
        ids = [f"{role}_reply_id" for role in ("judge", "reader")]
        used = (
            pl.concat(
                rows.filter(benchmark=benchmark).select(ids) for rows in pieces(run, "parsed")
            )
            .count()
            .row(0)
        )
        entries = _asked_as(run, run.sweep.models[0].name)
        return [used[0] and (entries["judge"], rubric), used[1] and entries["reader"]]

    return all(
        one == other or not (one and other)
        for one, other in zip(graders(before), graders(after), strict=True)
    )


def _asked_as(run: Run, name: str) -> dict[str, Any]:
    model, roles = next(model for model in run.sweep.models if model.name == name), run.sweep.roles
    return {
        "model string": model.model,
        "endpoint": model.endpoint,
        "weights": None if model.is_application else run.record.revisions[name],
        "version": model.version,
        "http settings": model.http,
        "system prompt": model.system,
        "params": model.params,
        **{
            role: (one := roles.get(role)) and (one.model, one.endpoint, one.system, one.params)
            for role in ROLES
        },
    }


def _content(before: Run, after: Run, benchmark: str, name: str) -> Iterator[str]:
    """From the tables and not the settings, since a new release can reword a prompt under the same sweep file."""
    old, new = (
        _by_item(run, "ingest", benchmark, ["truth"], pl.col("truth")) for run in (before, after)
    )
    common = old.join(new, on="item_id")
    counts = {
        "new": new.height - common.height,
        "gone": old.height - common.height,
        "relabelled": common.filter(pl.col("mark") != pl.col("mark_right")).height,
    }
    if moved := [f"{count:,} {how}" for how, count in counts.items() if count]:
        yield f"{benchmark}: the dataset or its sample changed since {name} (items: {', '.join(moved)})."
    system = pl.col("context").str.json_path_match("$.system")
    said = pl.concat_str(system, "text", separator="\0", ignore_nulls=True)
    old, new = (
        _by_item(run, "materialize", benchmark, ["text", "context"], said)
        for run in (before, after)
    )
    if (
        reworded := old.join(new, on="item_id")
        .filter(pl.col("mark") != pl.col("mark_right"))
        .height
    ):
        yield f"{benchmark}: the prompts changed since {name}, for {reworded:,} items."


def _by_item(
    run: Run, stage: str, benchmark: str, columns: list[str], value: pl.Expr
) -> pl.DataFrame:
    """A mark for each item's values. It is never stored, so Polars' own hash will do."""
    shards = (
        run.outputs.read(file, ["benchmark", "item_id", *columns])
        for file in run.manifest(stage).files
    )
    mark = value.hash().unique().sort()
    return pl.concat(
        rows.filter(benchmark=benchmark).group_by("item_id").agg(mark=mark) for rows in shards
    )


def served_models(run: Run) -> dict[str, set[str]]:
    """The ids under which each entry's provider answered."""
    return {
        name: ids
        for name, usage in usage_of(run).items()
        if (ids := set(usage.served_models) - {"unknown"})
    }


def served_changes(run: Run) -> Iterator[str]:
    """Ids that were not served the last time that this sweep heard from the same model. So each is news once."""
    waiting = served_models(run)
    for one in reversed(Catalog.of(run.lake, run.sweep.name).before(run)):
        with suppress(Invalid):  # damage to an old run is for `verify` to name
            for name, was in served_models(one).items():
                if (now := waiting.pop(name, was)) - was:
                    yield f"{name} is now served as {', '.join(sorted(now))}. In {one.id}: {', '.join(sorted(was))}."
        if not waiting:
            return


def answered_elsewhere(run: Run) -> str | None:
    """What to say before buying replies that this sweep already has under another epoch."""
    if run.sweep.unversioned_applications:  # their old replies may not be what they would say now
        return None
    for other in reversed(Catalog.of(run.lake, run.sweep.name).runs):
        with suppress(Invalid):
            same = [
                new
                for new, old in paired_models(other, run).items()
                if _asked_as(other, old) == _asked_as(run, new)
            ]
            usage = (
                usage_of(other).values() if same and other.record.epoch != run.record.epoch else ()
            )
            if replies := sum(one.replies for one in usage):
                epoch, worth = other.record.epoch, dollars(total(one.worth_usd for one in usage))
                return (
                    f"This sweep was already answered {f'under the epoch {epoch}' if epoch else 'with no epoch'}: run "
                    f"{other.id} has {replies:,} replies (cost: {worth}). Epochs share no replies, so these are asked "
                    f"afresh. To reuse those, {f'add --epoch {shlex.quote(epoch)}' if epoch else 'leave out --epoch'}."
                )
    return None
