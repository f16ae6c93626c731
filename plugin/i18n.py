"""Text in the user's language, from i18n/*.json. The English template is the key."""

from __future__ import annotations

import functools
import json
from pathlib import Path

from qgis.core import QgsApplication

from ..imaf_core.messages import Message

_FOLDER = Path(__file__).parents[1] / "i18n"


def language_of(locale: str) -> str:
    """The catalogue's name for a locale such as es_MX or zh-Hans."""
    language, *variants = locale.replace("-", "_").split("_")
    if language != "zh":
        return language
    is_traditional = "Hans" not in variants and {"Hant", "TW", "HK", "MO"} & set(variants)
    return "zh-Hant" if is_traditional else "zh-Hans"


@functools.cache
def catalogue() -> dict[str, str]:
    """Empty for English. QGIS changes its language only when it restarts."""
    application = QgsApplication.instance()
    locale = (
        isinstance(application, QgsApplication) and application.translation()
    ) or QgsApplication.locale()
    file = _FOLDER / f"{language_of(locale)}.json"
    return dict(json.loads(file.read_text(encoding="utf-8"))) if file.is_file() else {}


def translate(template: str) -> str:
    """For text that is declared elsewhere: an option's label, a bundled model's card."""
    return catalogue().get(template) or template


def render(message: Message) -> str:
    return message.render(translate)


def tr(template: str, /, **values: object) -> str:
    """Translates a literal template and fills it in, without the secrets that a value may hold."""
    return render(Message(template, **values))
