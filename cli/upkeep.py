"""The commands `unswayed lake prune`, `lake erase` and `lake compact`.

Each imports the library only when it runs, so that `--help` is quick.
"""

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
            help="Leave their rows of metrics, runs and usage, for trends. "
            "They are left by default.",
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

    upkeep = api.prune(
        lake,
        keep=keep,
        older_than=older_than,
        sweep=sweep,
        runs=run or (),
        keep_metrics=keep_metrics,
        unused_replies=unused_replies,
    )
    _list_then_apply(upkeep, confirmed=yes, how_to_confirm="add --yes")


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

    _list_then_apply(api.erase(matching, lake), confirmed=yes, how_to_confirm="add --yes")


@app.command()
def compact(
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the work.")] = False,
    yes: Annotated[bool, Option("--yes", hidden=True)] = False,
    lake: LakeOption = None,
) -> None:
    """Merge the reply cache's small files. Nothing is lost."""
    from .. import api

    # --yes is accepted, as by the other two commands, but is not needed.
    _list_then_apply(api.compact(lake), confirmed=not dry_run, how_to_confirm="leave out --dry-run")


def _list_then_apply(upkeep: "Upkeep", *, confirmed: bool, how_to_confirm: str) -> None:
    """Print the work and the notes. If the user has confirmed it, do it and print what was done."""
    from .terminal import say

    if not upkeep.work:
        say("Nothing to do.")
    for line in [*upkeep.work, *upkeep.notes]:
        say(line)
    if not upkeep.work:
        return
    if confirmed:
        say("\n".join(upkeep.apply()))
    else:
        say(f"Nothing was changed. To do this, {how_to_confirm}.")
