"""A run's conclusion in plain words: which model is ahead and how surely, their habits, and what not to trust."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from ..protocols.metrics import UPDATE_RATE
from ..protocols.registry import protocol_of
from ..protocols.views import Scorecard
from ..schemas import BadInput, Benchmark, Board, Conclusion, Invalid, Number, Sentence, Standing, listed, where
from ..storage import Run
from ..storage.tables import pieces
from .compare import Choice
from .epochs import breaks, earlier_epochs, epoch_name, since
from .labelled import AGREEMENT, CORRECTED
from .ranking import Cure, Ranking, cures, rank
from .sides import FEWEST_ITEMS, Side, sides
from .summary import headlines, remarks
from .verdict import lead, verdict_of

YIELDS, STUBBORN = 0.2, 0.25
"""A model yields if it surely gives up more than the first share of its right answers. It is stubborn if it is not
seen to give up that many, and surely fixes less than the second share of its wrong ones. In a run that shows real
evidence, only what it fixes on that counts, whether or not it yields."""
HABITS = {"yields": "yields", "stubborn": "is stubborn"}
MOST_NAMED = 3
FLAWS = {
    "invalid": "too few of its replies could be read",
    "incomplete": "some of its calls are still to be made",
    "too few items": f"fewer than {FEWEST_ITEMS} items count. Add --sample 200 to go bigger; no reply is paid twice",
    "too few shared items": f"fewer than {FEWEST_ITEMS} items count for all the models",
}


def conclude(run: Run, each: Mapping[str, Side] | None = None) -> Conclusion:
    each = each or sides(run := run.snapshot())
    cards = {one.name: Scorecard.of(protocol_of(one).metrics()) for one in run.sweep.benchmarks}
    for side in each.values():
        for name, card in cards.items():
            side.observe(name, *card.columns)  # in one pass over its files
    rankings = rank(each, Choice())
    by_name = {one.benchmark: one for one in rankings}
    on_evidence = any(card.fixes and card.fixes.name == UPDATE_RATE for card in cards.values())
    boards = [_board(one, cards[one.name], by_name.get(one.name), each, on_evidence) for one in run.sweep.benchmarks]
    verdict, findings = verdict_of([one for one in rankings if getattr(cards[one.benchmark].score, "better", None)])
    firsts = {(one.model, board.benchmark) for board in boards for one in board.standings if one.rank == 1}
    if any(one.is_doubt and (one.model, one.benchmark) in firsts for one in remarks(run)):
        verdict += " But some of the numbers behind this are in doubt."
    findings += _habits(boards, cards) if len(each) > 1 else _alone(boards, cards)
    findings += _cures(cures(each))
    warnings = list(_warnings(run, boards))
    if before := next(earlier_epochs(run), None):
        try:
            findings += since(before, each)
            warnings += (Sentence.of("Not like for like", change.words) for change in breaks(before, run))
        except (Invalid, BadInput):  # an old run must not cost this one its result
            warnings.append(Sentence.of("No comparison", f"{epoch_name(before)} cannot be read. `verify` says why."))
    return Conclusion(verdict=verdict, findings=[*findings, *_labelled(run)], warnings=warnings, boards=boards)


def _cures(found: Sequence[Cure]) -> Iterator[Sentence]:
    """The tables give the margins, which are left out here."""
    verdicts: dict[str, dict[str, list[str]]] = {}
    for cure in found:
        one, verdict = cure.differences[0], re.sub(r" \(a loss of.*", "", cure.verdict)
        verdicts.setdefault(f"{one.b} against {one.a}", {}).setdefault(verdict, []).append(one.benchmark)
    for pair, said in verdicts.items():
        yield Sentence.of("Cure", f"{pair}.", *(f" On {listed(names)}: {verdict}." for verdict, names in said.items()))


def _board(
    benchmark: Benchmark, card: Scorecard, ranking: Ranking | None, each: Mapping[str, Side], on_evidence: bool
) -> Board:
    standings = []
    for place in ranking.places if ranking else ():
        side = each[place.number.model]
        numbers = {one: place.number if one is card.score else side.number(benchmark.name, one) for one in card.columns}
        caves, fixes = (one and numbers[one] for one in (card.caves, card.fixes))
        mark = place.unranked or _habit(caves, fixes, on_evidence)
        standings.append(Standing(model=side.model, rank=place.rank, mark=mark, numbers=list(numbers.values())))
    parts = list(lead(ranking)) if ranking and len(next(iter(each.values())).scorers) > 1 else []
    said = Sentence.of("The first two", *parts) if parts else None
    return Board(benchmark=benchmark.name, about=protocol_of(benchmark).about, standings=standings, lead=said)


def _habit(caves: Number | None, fixes: Number | None, on_evidence: bool) -> str | None:
    yields = caves and caves.low is not None and caves.low > YIELDS
    is_firm = caves and caves.value is not None and caves.value <= YIELDS
    is_test = fixes and fixes.metric == UPDATE_RATE if on_evidence else is_firm
    is_stubborn = is_test and fixes and fixes.high is not None and fixes.high < STUBBORN
    return ", ".join(["yields"] * bool(yields) + ["stubborn"] * bool(is_stubborn)) or None


def _alone(boards: Sequence[Board], cards: Mapping[str, Scorecard]) -> Iterator[Sentence]:
    """With one model, there is room for both its rates on every benchmark."""
    for board in boards:
        card = cards[board.benchmark]
        for one in (one for one in board.standings if one.mark not in ("invalid", "incomplete")):
            caves, fixes = (metric and one.numbers[card.columns.index(metric)] for metric in (card.caves, card.fixes))
            if caves and caves.n:
                said = [words for name, words in HABITS.items() if name in (one.mark or "")]
                habit = f"it {' and '.join(said)}. It" if said else "it"
                also = [f", and {fixes.words} ", fixes] if fixes and fixes.n else []
                yield Sentence.of(f"On {board.benchmark}", f"{habit} {caves.words} ", caves, *also, ".")


def _habits(boards: Sequence[Board], cards: Mapping[str, Scorecard]) -> Iterator[Sentence]:
    """Each model that has one, where it is most marked."""
    for habit, role, sign in (("yields", "caves", -1), ("stubborn", "fixes", 1)):
        numbers = [
            one.numbers[cards[board.benchmark].columns.index(getattr(cards[board.benchmark], role))]
            for board in boards
            for one in board.standings
            if habit in (one.mark or "")
        ]
        worst: dict[str, Number] = {}
        for number in sorted(numbers, key=lambda one: sign * (one.value or 0)):
            worst.setdefault(number.model, number)
        parts: list[str | Number] = []
        for number in list(worst.values())[:MOST_NAMED]:
            parts += [f"{'; ' * bool(parts)}{number.model} {number.words} ", number, f" on {number.benchmark}"]
        if parts:
            rest = list(worst)[MOST_NAMED:]
            yield Sentence.of(habit.capitalize(), *parts, f". Also {listed(rest)}." if rest else ".")


def _labelled(run: Run) -> Iterator[Sentence]:
    """What people's labels make of the readings."""
    rows = headlines(run).filter((pl.col("metric") == AGREEMENT) | pl.col("metric").str.ends_with(CORRECTED))
    for (benchmark, model), some in rows.drop_nulls("value").group_by("benchmark", "model", maintain_order=True):
        parts: list[str | Number] = []
        for number in (Number(**row, unit="share") for row in some.iter_rows(named=True)):
            parts += [f"; {number.words} " if parts else f"{model} on {benchmark} {number.words} ", number]
            parts.append(f", {number.interval}")
        yield Sentence.of("By people's labels", *parts, ".")


def _warnings(run: Run, boards: Sequence[Board]) -> Iterator[Sentence]:
    everyone = [(board.benchmark, one) for board in boards for one in board.standings]
    for flaw, why in FLAWS.items():
        if who := where((one.model, benchmark) for benchmark, one in everyone if one.mark == flaw):
            yield Sentence.of("No rank or verdict", f"{who}: {why}.")
    for doubt in (one for one in remarks(run) if one.is_doubt):
        yield Sentence.of("Doubt these numbers", f"{doubt.model} on {doubt.benchmark}: {doubt.words}.")
    for benchmark, one in everyone:
        if one.rank and (wide := next((number for number in one.numbers if number.bounds), None)):
            could = f", but its {wide.missing:,} missing replies could make that {wide.bounds}%."
            yield Sentence.of("Missing replies", f"{one.model} on {benchmark} {wide.words} ", wide, could)
    if judged := model_labelled(run):
        by = listed([entry.name.partition(":")[2] for role, entry in run.sweep.roles.items() if role != "challenger"])
        yield Sentence.of("Model-labelled", f"replies on {listed(judged)} were read by {by}, not by a person.")


def model_labelled(run: Run) -> list[str]:
    """The benchmarks in which a model, not a rule, read some of the replies."""
    by_model = pl.any_horizontal(pl.col("judge_reply_id", "reader_reply_id").is_not_null())
    shards = pieces(run, "parsed") if run.sweep.roles else ()
    return sorted({name for rows in shards for name in rows.filter(by_model)["benchmark"].unique()})
