"""Four forms of chart, as Vega-Lite specifications drawn by vl-convert.

Each takes rows of `metrics` with two more columns: `label`, which places a row, and `series`, which colours it. Names
go in only as data and as literal text, never as a field or an expression, so no name can change a chart.

The specifications are plain dictionaries: importing Altair and validating against its schema would take longer than
drawing them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import polars as pl
import vl_convert

from ...protocols.views import Tone, View

Spec = dict[str, Any]

# The first six are Okabe and Ito's, and the rest Paul Tol's: they stay apart under common kinds of colour blindness.
BLUE, RED, GREEN, AMBER, GREY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#8b9097"
PALETTE = [
    BLUE,
    RED,
    GREEN,
    AMBER,
    "#cc79a7",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#222222",
    "#117733",
]
SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
TONES: dict[Tone, str] = {"firm": BLUE, "bad": RED, "good": GREEN, "odd": AMBER, "plain": GREY}
_INK, _WIDTH, _LINE = "#33373d", 240, 13
_LABEL, _LEGEND = 20, 42
"""Characters in a line."""
_TEXT = {
    "labelFontSize": 12,
    "labelColor": _INK,
    "titleFontSize": 12,
    "titleColor": _INK,
    "titleFontWeight": 400,
}
_LINES = {"labelExpr": "slice(split(datum.label, '\\n'), 1)", "labelLimit": 0}
_CENTRED = {"labelOffset": {"expr": f"(2 - length(split(datum.label, '\\n'))) * {_LINE / 2}"}}
_CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "fontSize": 13,
        "fontWeight": 600,
        "color": _INK,
        "subtitleColor": _INK,
        "offset": 10,
    },
    "axis": {**_TEXT, "domain": False, "ticks": False, "labelPadding": 6, "gridColor": "#e8e8e4"},
    "legend": {**_TEXT, "orient": "bottom", "title": None, "symbolOpacity": 1},
}
_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    rows: pl.DataFrame
    spec: Spec

    def svg(self, subtitle: str = "") -> bytes:
        text = {
            name: _wrapped(self.rows[name], width)
            for name, width in (("label", _LABEL), ("series", _LEGEND))
        }
        numbers = pl.col("^((x_)?(value|low|high)|stretch)$")
        values = self.rows.select(numbers, **text).with_row_index("order").to_dicts()
        title = {"text": _lines(self.title, 46) or "", "subtitle": _lines(subtitle, 56)}
        spec = {
            "width": _WIDTH,
            "title": title,
            "data": {"values": values},
            "config": _CONFIG,
            **self.spec,
        }
        # With no address allowed, the renderer cannot fetch anything.
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()


def _lines(text: str, width: int) -> list[str]:
    """Five at most. A longer text loses its middle, since names that share a start differ at the end."""
    lines = wrap(_NOT_XML.sub(" ", text), width)
    return lines if len(lines) <= 5 else [*lines[:2], "…", *lines[-2:]]


def _wrapped(names: pl.Series, width: int) -> pl.Series:
    """Names that differ still do. Each starts with a line break, since Vega trips over one such as `constructor`."""
    shown: dict[str, str] = {}
    for name in names.unique(maintain_order=True):
        text = "\n".join(["", *_lines(name, width)])
        shown[name] = f"{text} ({len(shown) + 1})" if text in shown.values() else text
    return names.cast(pl.String).replace_strict(shown)


def _height(rows: pl.DataFrame, least: int) -> int:
    labels = rows["label"].unique()
    return len(labels) * max(least, 8 + _LINE * max(len(_lines(label, _LABEL)) for label in labels))


def dots(title: str, rows: pl.DataFrame, view: View) -> Chart:
    """A line per label, with a dot and its interval for each series."""
    place = {
        "y": _labels(grid=True, tickBand="extent", **_CENTRED),
        "yOffset": {"field": "series", "sort": None},
    }
    layers = [_whiskers("x", "low", "high"), _points(rows, x=_measure(rows, view.across))]
    if rows["unit"][0] == "points":
        layers.insert(0, _guide("rule", [{"value": 0}], x=_field("value")))
    height = _height(rows, 14 + 9 * rows["series"].n_unique())
    return Chart(
        title, rows, {"height": height, "layer": _placed(layers, {**place, "color": _colour(rows)})}
    )


def shares(title: str, rows: pl.DataFrame, view: View) -> Chart:
    """A bar per label, whose series sum to the whole."""
    tones = dict(zip(view.metrics, view.tones, strict=False))
    colours = [
        TONES[tones[metric]] for metric in rows["metric"].unique(maintain_order=True) if tones
    ]
    x = _measure(rows, view.across or "share of items")
    encoding = {
        "y": _labels(**_CENTRED),
        "x": x,
        "color": _colour(rows, colours),
        "order": _field("order"),
    }
    mark = {"type": "bar", "stroke": "white", "strokeWidth": 1, "height": 18}
    return Chart(title, rows, {"height": _height(rows, 24), "mark": mark, "encoding": encoding})


def curves(title: str, rows: pl.DataFrame, view: View) -> Chart:
    """A line per series, through the labels in their order. It breaks where `stretch` changes."""
    long = max(map(len, rows["label"])) * rows["label"].n_unique() > 36
    labels = {**_labels(labelAngle=-35 if long else 0, labelOverlap=True), "title": view.across}
    y = _measure(rows, view.up)
    line = {"mark": "line", "encoding": {"y": y, "detail": {"field": "stretch"}}}
    layers = [_whiskers("y", "low", "high"), line, _points(rows, y=y)]
    return Chart(
        title,
        rows,
        {"height": 190, "layer": _placed(layers, {"x": labels, "color": _colour(rows)})},
    )


def plane(title: str, rows: pl.DataFrame, view: View) -> Chart:
    """Two shares against each other, and the diagonal. The first is in the columns that begin with `x_`."""
    x, y = {**_measure(rows, view.across), "field": "x_value"}, _measure(rows, view.up)
    layers = [
        _guide("line", [{"x_value": end, "value": end} for end in (0, 1)], x=x, y=y),
        _whiskers("x", "x_low", "x_high", y=y),
        _whiskers("y", "low", "high", x=x),
        {"mark": "line", "encoding": {"x": x, "y": y}},
        _points(rows, x=x, y=y),
    ]
    return Chart(title, rows, {"height": 220, "layer": _placed(layers, {"color": _colour(rows)})})


FORMS = {"dots": dots, "shares": shares, "curves": curves, "plane": plane}


def _field(name: str) -> Spec:
    return {"field": name, "type": "quantitative"}


def _labels(**axis: Any) -> Spec:
    return {
        "field": "label",
        "type": "nominal",
        "sort": None,
        "title": None,
        "axis": {**_LINES, **axis},
    }


def _measure(rows: pl.DataFrame, title: str) -> Spec:
    unit = rows["unit"][0]
    ticks = {
        "share": {"format": ".0%"},
        "points": {"labelExpr": "format(100 * datum.value, '~g')"},
        "number": {},
    }
    axis = {"tickCount": 5, "title": title, **ticks[unit]}
    return {
        **_field("value"),
        "axis": axis,
        "scale": {"domain": [0, 1]} if unit == "share" else {"zero": True},
    }


def _series(rows: pl.DataFrame, choices: Sequence[str]) -> list[str]:
    """A model has the same one in every chart, since its column is an Enum of them all."""
    names = rows["series"].unique(maintain_order=True)
    every = list(names.dtype.categories if isinstance(names.dtype, pl.Enum) else names)
    return [choices[every.index(name) % len(choices)] for name in names]


def _by_series(rows: pl.DataFrame, looks: Sequence[str]) -> Spec:
    """Colour and shape share one legend, since all but their range is equal."""
    names = _wrapped(rows["series"], _LEGEND).unique(maintain_order=True).to_list()
    legend = {"columns": 1 if max(map(len, names)) > 18 else 2 if len(names) > 3 else 3, **_LINES}
    return {
        "field": "series",
        "type": "nominal",
        "scale": {"domain": names, "range": looks},
        "legend": legend,
    }


def _colour(rows: pl.DataFrame, colours: Sequence[str] = ()) -> Spec:
    # The control is a yardstick, and is grey in every chart.
    own = zip(rows["series"].unique(maintain_order=True), _series(rows, PALETTE), strict=True)
    return _by_series(
        rows, colours or [GREY if name == "control" else colour for name, colour in own]
    )


def _points(rows: pl.DataFrame, **encoding: Spec) -> Spec:
    mark = {"type": "point", "filled": True, "size": 60, "opacity": 1}
    return {
        "mark": mark,
        "encoding": {**encoding, "shape": _by_series(rows, _series(rows, SHAPES))},
    }


def _whiskers(channel: str, low: str, high: str, **encoding: Spec) -> Spec:
    ends = {channel: _field(low), f"{channel}2": {"field": high}}
    return {
        "mark": {"type": "rule", "strokeWidth": 2, "opacity": 0.45},
        "encoding": {**ends, **encoding},
    }


def _guide(mark: str, values: list[dict[str, int]], **encoding: Spec) -> Spec:
    style = {"type": mark, "color": GREY, "strokeWidth": 1, "strokeDash": [3, 3]}
    return {"data": {"values": values}, "mark": style, "encoding": encoding}


def _placed(layers: list[Spec], place: Spec) -> list[Spec]:
    """A guide has data of its own, with no label or series."""
    return [
        layer if "data" in layer else {**layer, "encoding": {**layer["encoding"], **place}}
        for layer in layers
    ]
