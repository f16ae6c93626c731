"""Which model suits a pair, and telling the user what it will count as change."""

from __future__ import annotations

from ..cards import IRMAD, ModelCard, read_card
from ..events import Feedback
from ..messages import Message
from ..rasters.bands import RGB, position_of
from ..rasters.date import Date
from ..rasters.layout import lay_out

_FINEST_FIRST = ("buildings", "aerial", "satellite-rgb")
_SLACK = 1.05  # a nominal pixel size is a little off on the ground


def choose_model(before: Date, after: Date, pixel_size: float | None, feedback: Feedback) -> str:
    def have(bands: tuple[str, ...]) -> bool:
        return not before.missing(bands) and not after.missing(bands)

    if have(read_card("sentinel2").bands):
        feedback.note("Chose sentinel2, since both dates have Sentinel-2's bands.")
        return "sentinel2"
    if not have(RGB):
        if any(map(position_of, (*before.bands, *after.bands))):
            feedback.warn(
                "Chose irmad, since the files do not say which band is which. To use a trained model, "
                "name them in the Bands option, as in red=3,green=2,blue=1."
            )
        else:
            feedback.note("Chose irmad, since no bundled model fits these bands.")
        return IRMAD.name
    size = lay_out(before, after, RGB, Feedback(), pixel_size=pixel_size).pixel_size
    if size is None:
        feedback.note(
            "Chose buildings, since the images have no georeferencing. Give their pixel size if it is over "
            "1 m."
        )
        return "buildings"
    for name in _FINEST_FIRST:
        if size <= _SLACK * (read_card(name).coarsest_pixel_size or 0):
            feedback.note("Chose {model} for red, green and blue at {size:.3g} m.", model=name, size=size)
            return name
    feedback.note("Chose irmad, since no bundled model fits {size:.3g} m pixels.", size=size)
    return IRMAD.name


def explain_model(card: ModelCard, pixel_size: float | None, feedback: Feedback) -> None:
    if card.finds:
        feedback.note("{model} finds {finds}.", model=card.name, finds=_card_text(card.finds))
    if card.terms:
        feedback.note("Its terms: {terms}.", terms=_card_text(card.terms))
    if pixel_size and card.coarsest_pixel_size and pixel_size > _SLACK * card.coarsest_pixel_size:
        feedback.warn(
            "{model} was made for pixels up to {limit:.3g} m, and these are {size:.3g} m. Expect it to miss "
            "changes.",
            model=card.name,
            limit=card.coarsest_pixel_size,
            size=pixel_size,
        )
    elif pixel_size and card.pixel_size and pixel_size < card.pixel_size / 3:
        feedback.warn(
            "{model} was made for {own:.3g} m pixels, and these are {size:.3g} m. Set the pixel size to "
            "match.",
            model=card.name,
            own=card.pixel_size,
            size=pixel_size,
        )
    elif pixel_size is None and card.pixel_size:
        feedback.warn(
            "The pixel size is unknown. {model} takes it to be about {own:.3g} m.",
            model=card.name,
            own=card.pixel_size,
        )


def _card_text(text: str) -> Message:
    """A bundled card's text is translated; braces in a user's own stay as they are."""
    return Message(text.rstrip(".").replace("{", "{{").replace("}", "}}"))
