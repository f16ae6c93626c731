"""The report as one HTML page. Every value passes through `_tag`, which keeps it text."""

from __future__ import annotations

import base64
import datetime
import html
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np

from .. import review_format
from ..jobs.detection import PairSettings
from ..version import version

_DECISIONS = {
    review_format.ACCEPTED: "Accepted",
    review_format.FALSE_ALARM: "False alarm",
    review_format.NO_INTEREST: "Real, but of no interest",
    review_format.DRAWN: "Missed, and drawn in review",
}
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""


@dataclass(frozen=True)
class LargeChange:
    id: int
    area_m2: float | None
    pixels: int
    score: float
    place: str
    decision: str | None
    pictures: list[np.ndarray]


class _Markup(str):
    """Text that is HTML already."""


def _tag(name: str, *children: object, **attributes: str) -> _Markup:
    opening = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    inner = "".join(c if isinstance(c, _Markup) else html.escape(str(c)) for c in children)
    return _Markup(f"<{name}{opening}>" if name == "img" else f"<{name}{opening}>{inner}</{name}>")


def render(
    report: dict[str, Any], pictures: list[np.ndarray], largest: list[LargeChange], decisions: dict[str, int]
) -> str:
    """`pictures` are the two dates, where they could be read, and then the change map."""
    before, after = (_date_name(report["inputs"][date]) for date in ("before", "after"))
    title = f"Changes from {before} to {after}"
    captions = [f"Before: {before}", f"After: {after}", "Changes in red; hatched where not observed"]
    figures = [
        _tag("figure", _image(picture, caption, sharp=True), _tag("figcaption", caption))
        for picture, caption in zip(pictures, captions[-len(pictures) :], strict=True)
    ]
    review = {_DECISIONS[decision]: f"{count:,}" for decision, count in decisions.items()}
    body = [
        _tag("h1", title),
        _tag("p", f"The model {report['model']['name']} finds {report['model']['finds'] or 'change'}."),
        _totals(report),
        *(_tag("p", warning, class_="warning") for warning in report["warnings"]),
        _tag("div", *figures, class_="maps"),
        _tag("h2", "Largest changes"),
        _tag("div", *map(_card, largest), class_="changes") if largest else _tag("p", "No change was found."),
        _tag("h2", "Review"),
        _table(review) if any(decisions.values()) else _tag("p", "Nothing has been reviewed."),
        _tag("h2", "Model"),
        _table(_model(report)),
        _tag("h2", "Settings"),
        _table(_settings(report)),
        _tag("ul", *(_tag("li", note) for note in report["notes"])),
        _tag("footer", f"Written by IMAF Change Detection {version()} on {datetime.date.today()}."),
    ]
    style = _Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))
    return "\n".join([_HEAD, _tag("title", title), _tag("style", style), *body, "</html>\n"])


def _date_name(date: dict[str, Any]) -> str:
    """A report is handed on, so it names files without the folders that they lie in."""
    name = str(date["name"])
    is_path = PureWindowsPath(name).name == PureWindowsPath(date["path"]).name
    return PureWindowsPath(name).name if is_path else name


def _image(picture: np.ndarray, description: str, sharp: bool = False) -> _Markup:
    """`sharp` enlarges a small scene pixel by pixel, where a browser would blur it."""
    options = [
        cv2.IMWRITE_JPEG_QUALITY,
        85,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    ]
    zoom = max(1, 900 // max(picture.shape)) if sharp else 1
    picture = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    encoded = base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1], options)[1].tobytes()).decode()
    return _tag("img", src=f"data:image/jpeg;base64,{encoded}", alt=description)


def _size(area_m2: float | None, pixels: int) -> str:
    if area_m2 is None:
        return f"{pixels:,} pixels"
    return f"{area_m2 / 1e6:,.2f} km²" if area_m2 >= 1e6 else f"{area_m2:,.{0 if area_m2 >= 10 else 2}f} m²"


def _totals(report: dict[str, Any]) -> _Markup:
    changed, observed, grid = report["changed_pixels"], report["observed_pixels"], report["grid"]
    totals = {
        "changed, before any review": _size(report["changed_area_m2"], changed),
        "changes": f"{report['polygons']:,}",
        "of what both dates show": f"{changed / max(observed, 1):.2%}",
        "of the map not observed": f"{1 - observed / (grid['width'] * grid['height']):.1%}",
    }
    return _tag(
        "div", *(_tag("p", _tag("b", value), label) for label, value in totals.items()), class_="totals"
    )


def _card(change: LargeChange) -> _Markup:
    images = (_image(p, date) for p, date in zip(change.pictures, ("Before", "After"), strict=False))
    verdict = [_tag("em", _DECISIONS.get(change.decision, change.decision))] if change.decision else []
    facts = _tag(
        "p", _tag("b", _size(change.area_m2, change.pixels)), f" · score {change.score:.2f}", *verdict
    )
    return _tag("figure", *images, _tag("figcaption", facts, f"No. {change.id} at {change.place}"))


def _table(rows: dict[str, Any]) -> _Markup:
    words = {True: "yes", False: "no"}
    cells = {name: words[v] if isinstance(v, bool) else v for name, v in rows.items() if v not in (None, "")}
    return _tag("table", *(_tag("tr", _tag("th", name), _tag("td", value)) for name, value in cells.items()))


def _model(report: dict[str, Any]) -> dict[str, Any]:
    model = report["model"]
    return {
        "Name": model["name"],
        "Terms of use": model["terms"],
        "SHA-256": model["sha256"],
        "Bands": ", ".join(report["inputs"]["after"]["bands"]),
        "Ran on": report["device"],
    }


def _settings(report: dict[str, Any]) -> dict[str, Any]:
    grid, settings, shift = report["grid"], report["settings"], report["shift"]
    shown = ("threshold", "min_area", "thorough", "align", "extent")
    pixel = f" of {grid['pixel_size_m']:.3g} m" if grid["pixel_size_m"] else ""
    return {
        **{PairSettings.options()[name].label: settings.get(name) for name in shown},
        "Area of interest": settings.get("aoi") and PureWindowsPath(settings["aoi"]).name,
        "Grid": f"{grid['width']:,} × {grid['height']:,} pixels{pixel}",
        "CRS": grid["crs"] or "none",
        "Shift corrected": f"up to {shift['largest_pixels']:.1f} pixels" if shift["corrected"] else "none",
    }
