"""Which band is which: from wavelengths, descriptions, colour interpretation and products' file names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..errors import InputError

RGB = ("red", "green", "blue")
# Name: Sentinel-2's code, then the shortest, central and longest wavelength in nanometres.
_SPECTRUM = {
    "coastal": ("B01", 400, 443, 450),
    "blue": ("B02", 450, 490, 520),
    "green": ("B03", 520, 560, 590),
    "red": ("B04", 620, 665, 690),
    "rededge1": ("B05", 695, 705, 725),
    "rededge2": ("B06", 725, 740, 755),
    "rededge3": ("B07", 765, 783, 795),
    "nir": ("B08", 795, 833, 850),
    "nir08": ("B8A", 850, 865, 900),
    "watervapour": ("B09", 925, 945, 965),
    "cirrus": ("B10", 1355, 1375, 1395),
    "swir1": ("B11", 1550, 1610, 1750),
    "swir2": ("B12", 2080, 2200, 2350),
}
_SENTINEL2 = {code[1:].lstrip("0").lower(): name for name, (code, *_) in _SPECTRUM.items()}


def _numbered(names: str) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names.split(), 1)}


_LANDSAT_OLI = _numbered("coastal blue green red nir swir1 swir2 pan cirrus thermal thermal2")
_LANDSAT_TM = _numbered("blue green red nir swir1 thermal swir2 pan")
_WORDS = {name: name for name in (*_SPECTRUM, "pan", "thermal", "yellow", "vv", "vh", "hh", "hv")} | {
    "coastalblue": "coastal",
    "rededge": "rededge1",
    "nearinfrared": "nir",
    "nearir": "nir",
    "nir1": "nir",
    "nir09": "watervapour",
    "watervapor": "watervapour",
    "swir16": "swir1",
    "swir22": "swir2",
    "panchromatic": "pan",
}
_LETTERS = {"r": "red", "g": "green", "b": "blue", "n": "nir"}
_NUMBER = re.compile(r"(?<![a-z0-9])b(?:and[ _]?)?(8a|\d{1,2})(?![a-z0-9])")
_POSITION = re.compile(r"band(\d+)")


def by_position(number: int) -> str:
    return f"band{number}"


def position_of(name: str) -> int | None:
    match = _POSITION.fullmatch(name)
    return int(match[1]) if match else None


def canonical(name: str) -> str:
    """The one spelling of a band that a user or a model names, such as `nir` for B08."""
    word = _squeezed(name)
    codes = {code.lower(): name for name, (code, *_) in _SPECTRUM.items()}
    return _WORDS.get(word) or codes.get(word) or word


def spelt_out(names: Sequence[str]) -> str:
    """Names for a message, with Sentinel-2's codes beside those that go beyond a photograph's."""
    return ", ".join(f"{n} ({_SPECTRUM[n][0]})" if n in _SPECTRUM and n not in RGB else n for n in names)


def band_in_file_name(stem: str) -> str | None:
    """A band's name, or its number as `b02`, if a file's name has one."""
    numbers = _NUMBER.findall(stem.lower())
    if numbers:
        return f"b{numbers[-1]}"
    words = [_WORDS[word] for word in re.split(r"[^a-z0-9]+", stem.lower()) if word in _WORDS]
    return words[-1] if words else None


def name_numbered_bands(labels: Sequence[str | None], context: str) -> list[str | None]:
    """Turns numbers such as `b4` into names, where they or the `context` tell the sensor."""
    numbers = [match[1] if (match := _NUMBER.fullmatch(label or "")) else None for label in labels]
    table = _sensor({number for number in numbers if number}, context.lower())
    return [
        table.get(number.lstrip("0"), f"b{number.lstrip('0')}") if number else label
        for label, number in zip(labels, numbers, strict=True)
    ]


def _sensor(numbers: set[str], context: str) -> dict[str, str]:
    if re.search(r"(?<![a-z0-9])(l[co]0?[89]|hls\.l30|landsat[ _-]?[89])", context):
        return _LANDSAT_OLI
    if re.search(r"(?<![a-z0-9])(l[te]0?[457]|landsat[ _-]?[457])", context):
        return _LANDSAT_TM
    if "sr_b" in context:  # Collection 2 reflectance: band 6 is thermal, and so absent, before Landsat 8
        return (
            _LANDSAT_OLI
            if "6" in numbers and "st_b6" not in context
            else _LANDSAT_TM
            if "7" in numbers
            else {}
        )
    if (
        numbers & {"8a", "12"}
        or any(number.startswith("0") for number in numbers)
        or ({"2", "3", "4", "8"} <= numbers and not numbers & {"1", "9", "10"})
        or re.search(r"(?<![a-z0-9])(s2[abc]|sentinel[ _-]?2|t\d\d[a-z]{3}_)", context)
    ):
        return _SENTINEL2
    return {}


def name_bands(dataset: Any, indexes: Sequence[int], file_name: str) -> list[str]:
    """A distinct name for each of these bands of an open raster. One that nothing identifies is `bandN`."""
    descriptions = [dataset.descriptions[index - 1] or "" for index in indexes]
    described = name_numbered_bands(
        [_described(text) for text in descriptions], " ".join([file_name, *descriptions])
    )
    clues = (
        _by_wavelength([_wavelength(dataset, index) for index in indexes]),
        described,
        [_WORDS.get(dataset.colorinterp[index - 1].name) for index in indexes],
    )
    names: list[str | None] = [None] * len(indexes)
    for clue in clues:
        for place, name in enumerate(clue):
            if name and names[place] is None and name not in names and clue.count(name) == 1:
                names[place] = name
    if len(names) == 3 and not any(names) and not any(described):
        return list(RGB)
    return [name or by_position(place) for place, name in enumerate(names, 1)]


def _described(description: str) -> str | None:
    word = _squeezed(description)
    if position_of(word):  # what software writes for a band that it knows nothing about
        return None
    return _WORDS.get(word) or _LETTERS.get(word) or band_in_file_name(description)


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def _wavelength(dataset: Any, index: int) -> float | None:
    tags = {
        key.lower(): value for key, value in (dataset.tags(index) | dataset.tags(index, ns="IMAGERY")).items()
    }
    for key in ("central_wavelength_um", "center_wavelength", "wavelength"):
        if match := re.match(r"\s*(\d+\.?\d*)", tags.get(key, "")):
            return float(match[1]) * (1000 if float(match[1]) < 30 else 1)
    return None


def _by_wavelength(wavelengths: list[float | None]) -> list[str | None]:
    names: list[str | None] = [None] * len(wavelengths)
    for name, (_, shortest, centre, longest) in _SPECTRUM.items():
        near = [
            (abs(w - centre), place) for place, w in enumerate(wavelengths) if w and shortest <= w < longest
        ]
        if near:
            names[min(near)[1]] = "nir" if name == "nir08" and "nir" not in names else name
    return names


def apply_mapping(mapping: str, names: Sequence[str], date: str) -> list[str]:
    """The names after a user's `red=3,green=2,blue=1`, or `blue,green,red,nir` in the file's order."""
    chosen: dict[int, str] = {}
    for position, entry in enumerate(filter(str.strip, re.split("[,;]", mapping)), 1):
        name, _, band = (part.strip() for part in entry.partition("="))
        band = band or str(position)
        known = canonical(band) if canonical(band) in names else _squeezed(band)
        place = int(band) - 1 if band.isdecimal() else names.index(known) if known in names else -1
        name = _LETTERS.get(name.lower()) or canonical(name)
        if not 0 <= place < len(names) or place in chosen or name in chosen.values() or name.isdecimal():
            raise InputError(
                "{date}: cannot use '{entry}' in its bands. It has {count} ({names}); "
                "name each at most once, as in red=3,green=2,blue=1.",
                date=date,
                entry=entry.strip(),
                count=len(names),
                names=", ".join(names),
            )
        chosen[place] = name
    return [
        chosen.get(place) or (f"other{place + 1}" if name in chosen.values() else name)
        for place, name in enumerate(names)
    ]


def shared_bands(before: Sequence[str], after: Sequence[str]) -> tuple[str, ...]:
    """The bands to compare when no model asks for its own: by name where names match, else by position."""
    named = tuple(name for name in after if name in before and not position_of(name))
    if set(before) == set(after):
        return tuple(after)
    count = min(len(before), len(after))
    return named if len(named) >= min(count, 2) else tuple(by_position(n) for n in range(1, count + 1))
