"""Fixtures of a synthetic town that has new buildings in each of its quarters."""

import pytest
from scenes import Image

from imaf_core.synthetic import write_town


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("town"), 640, 512, seed=4)


@pytest.fixture(scope="module")
def town_images(town):
    return [Image.read(path) for path in town]
