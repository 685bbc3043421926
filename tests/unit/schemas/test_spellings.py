"""A setting that is one of a few words may be written in any case."""

import pytest

from unswayed.protocols.registry import protocol_of
from unswayed.schemas import BadInput, Benchmark, Dataset


@pytest.mark.parametrize(
    ("written", "name"),
    [("CERTAINTY", "certainty"), (" Escalation", "escalation"), ("Assert-Bench", "assertbench")],
)
def test_a_protocol_in_another_case_is_the_same_benchmark(written, name):
    assert Benchmark(protocol=written) == Benchmark(protocol=name)


def test_an_unknown_protocol_is_still_refused():
    with pytest.raises(BadInput, match="Did you mean 'certainty'"):
        protocol_of(Benchmark(protocol="CERTAINLY"))


def test_choices_are_read_in_any_case_and_texts_are_kept():
    dataset = Dataset(
        source="A.CSV", format="CSV", key_form="From 0", columns={"Question": "Q"}, sheet="CSV"
    )
    assert dataset == Dataset(
        source="A.CSV", format="csv", key_form="from_0", columns={"question": "Q"}, sheet="CSV"
    )


@pytest.mark.parametrize(("mark", "other"), [(".", ","), (",", ".")])
def test_decimal_marks_stay_apart(mark, other):
    assert Dataset(source="a", decimal=mark).decimal != other
