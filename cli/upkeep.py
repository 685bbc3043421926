"""`unswayed lake`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from .options import App, LakeOption, Text

if TYPE_CHECKING:
    from ..api.upkeep import Upkeep

app = App(help="Prune, erase from and compact a lake.", no_args_is_help=True, rich_markup_mode=None)
Yes = Annotated[bool, Option("--yes", help="Do it. Without this, the work is only listed.")]


@app.command()
def prune(
    keep: Annotated[
        int | None, Option(min=0, metavar="N", help="Keep each sweep's newest N finished runs.")
    ] = None,
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Remove only runs older than this.")
    ] = None,
    sweep: Annotated[Text, Option(metavar="NAME", help="Prune only this sweep.")] = None,
    run: Annotated[
        list[str] | None,
        Option("--run", metavar="RUN", help="Remove this run, whatever its state. Repeatable."),
    ] = None,
    keep_metrics: Annotated[
        bool,
        Option(
            "--keep-metrics/--no-keep-metrics",
            help="Leave their rows of metrics, runs and usage, for trends. They are left by default.",
        ),
    ] = True,
    unused_replies: Annotated[
        bool, Option("--unused-replies", help="Also drop the paid replies that no run uses.")
    ] = False,
    yes: Yes = False,
    lake: LakeOption = None,
) -> None:
    """Remove old runs. Baselines, unfinished runs, labelled runs, metrics and paid replies stay."""
    from .. import api

    which = {"keep": keep, "older_than": older_than, "sweep": sweep, "runs": run or ()}
    _carry_out(
        api.prune(lake, **which, keep_metrics=keep_metrics, unused_replies=unused_replies), yes
    )


@app.command()
def erase(
    matching: Annotated[
        str, Option(metavar="TEXT", help="Whole words of an item or a reply, in any case.")
    ],
    yes: Yes = False,
    lake: LakeOption = None,
) -> None:
    """Remove a text, with the items and replies that hold it, and score their runs again."""
    from .. import api

    _carry_out(api.erase(matching, lake), yes)


@app.command()
def compact(
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the work.")] = False,
    yes: Annotated[bool, Option("--yes", hidden=True)] = False,
    lake: LakeOption = None,
) -> None:
    """Merge the reply cache's small files. Nothing is lost."""
    from .. import api

    _carry_out(api.compact(lake), not dry_run, "leave out --dry-run")


def _carry_out(upkeep: "Upkeep", yes: bool, how: str = "add --yes") -> None:
    from .terminal import say

    for line in [*(upkeep.work or ["Nothing to do."]), *upkeep.notes]:
        say(line)
    if upkeep.work:
        say("\n".join(upkeep.apply()) if yes else f"Nothing was changed. To do this, {how}.")
