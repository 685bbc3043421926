"""The options that several commands share."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from ..api import Run

LAKE_HELP = "A folder or s3://… [UNSWAYED_LAKE, else ./lake]."
RUN_HELP = "A run's id, a sweep's name, an epoch, or SWEEP@EPOCH [the latest]."

Text = str | None
SweepFile = Annotated[
    Text,
    Argument(
        metavar="[SWEEP]",
        help="A sweep file, or a shipped example [starter; with --model, standard].",
    ),
]
LakeOption = Annotated[Text, Option("--lake", help=LAKE_HELP)]
RunOption = Annotated[Text, Option("--run", help=RUN_HELP)]
Models = Annotated[
    list[str] | None, Option("--model", help="Use this model in place of the sweep's. Repeatable.")
]
Sample = Annotated[int | None, Option(min=1, help="Items per benchmark.")]
Epoch = Annotated[
    str,
    Option(
        help="A label. A new one asks everything afresh; the same one resumes.", show_default=False
    ),
]
Resume = Annotated[
    bool,
    Option(
        "--resume",
        help="Say that an application with no version has not changed, and continue its last run.",
    ),
]
Base = Annotated[
    Text,
    Option(
        metavar="SWEEP", help="Another checkout's sweep file, whose models the gate compares with."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Form = Annotated[
    Literal["table", "csv", "jsonl"], Option("--format", help="How to print the rows.")
]
Port = Annotated[int, Option(help="Of the Prefect server, if this command starts one.")]
Unused = Annotated[Text, Option("--lake", hidden=True)]
"""Lets a script pass --lake to every command, even one that has no use for it."""
Only = Annotated[Text, Option(help="Only rows with this value.")]
AnyOf = Annotated[list[str] | None, Option(help="Only rows with this value. Repeatable.")]


class Command(TyperCommand):
    """A command that refuses several values for an option that takes one.

    Typer would use the last, in silence.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Check that no option is repeated, then parse as usual."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                ctx.fail(
                    f"{option.opts[0]} takes one value, but was given {times} times. "
                    "Nothing was done."
                )
        return super().parse_args(ctx, args)


class App(Typer):
    """A Typer app whose commands refuse a repeated option that takes one value."""

    def command(self, name: str | None = None, **settings: Any) -> Any:
        return super().command(name, cls=Command, **settings)


def stored_run(lake: Text, name: Text) -> "Run":
    """Return the run that --lake and --run name."""
    from ..api import open_run  # slow to import, and `--help` has no use for it

    return open_run(name, lake)
