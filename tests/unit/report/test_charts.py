"""Names in a chart: none can change it, and each keeps its own look."""

from xml.etree import ElementTree

import polars as pl
import pytest

from unswayed.protocols.views import View
from unswayed.report.page.charts import PALETTE, dots


def drawn(series, label="all", title="Rate"):
    """Return a chart of dots as SVG, with the same rate for each series."""
    rate = {"value": 0.5, "low": 0.4, "high": 0.6, "unit": "share"}
    rows = pl.DataFrame({"label": label, "series": series, **rate})
    return dots(title, rows, View("Rate", "", "dots", ("rate",))).svg().decode()


def texts_in(svg):
    return {"".join(node.itertext()) for node in ElementTree.fromstring(svg).findall(".//{*}text")}


@pytest.mark.parametrize("middle", ["acme-support-team:tuned", "x" * 400], ids=["long", "huge"])
def test_long_names_that_differ_keep_apart_in_a_legend(middle):
    names = [f"ft:gpt-4.1-mini-2025-04-14:{middle}-{version}-{middle}" for version in "ab"]
    legend = [text for text in texts_in(drawn(names)) if text.startswith("ft:")]
    assert len(legend) == 2


def test_any_name_is_drawn_as_it_is_written():
    names = ["<b>&", "{{ 7*7 }}", "'\"]+datum.x\\", "constructor", "__proto__", "a\x07b"]
    texts = texts_in(drawn(names, label=names, title="</svg><script>"))
    assert {"</svg><script>", *names[:-1], "a b"} <= texts


def test_a_model_keeps_its_colour_in_a_chart_that_lacks_the_others():
    svg = drawn(pl.Series(["b"], dtype=pl.Enum(["a", "b"])))
    assert PALETTE[1] in svg
    assert PALETTE[0] not in svg
