import runpy
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "translations"


def test_every_text_is_translated_with_the_same_placeholders():
    done = subprocess.run([sys.executable, "-X", "utf8", SCRIPT], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


def test_texts_are_found_in_the_plugin_the_core_the_options_and_the_cards():
    texts, _ = runpy.run_path(str(SCRIPT))["texts"]()
    assert {"Install", "{path} was not found. Check the path.", "Minimum area", "Buildings"} <= set(texts)
