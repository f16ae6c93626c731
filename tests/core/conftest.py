import pytest
from scenes import Image, detect, imaf, levir_pair, real_data

from imaf_core.synthetic import write_town


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The synthetic town's before, after and label files."""
    return write_town(tmp_path_factory.mktemp("town"), 640, 512, seed=3)


@pytest.fixture(scope="session")
def town_images(town):
    return [Image.read(path) for path in town]


@pytest.fixture(scope="session")
def town_result(town, tmp_path_factory):
    return detect(*town[:2], tmp_path_factory.mktemp("town-result"))


@pytest.fixture(scope="session")
def suburb():
    return levir_pair()


@pytest.fixture(scope="session")
def suburb_files(suburb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suburb")
    return [
        image.save(folder / f"{date}.tif") for image, date in zip(suburb, ("before", "after"), strict=True)
    ]


@pytest.fixture(scope="session")
def clean_suburb(suburb_files, tmp_path_factory):
    return detect(*suburb_files, tmp_path_factory.mktemp("clean-suburb"))


@pytest.fixture(scope="session")
def clean_montpellier(tmp_path_factory):
    city = real_data("geo/montpellier")
    return detect(city / "before", city / "after", tmp_path_factory.mktemp("clean-montpellier"))


@pytest.fixture
def refusal(capsys, tmp_path):
    """Runs a detection that must be refused with one line and no output, and returns that line."""

    def refused(before, after, *options):
        capsys.readouterr()
        assert imaf("detect", before, after, "--out", tmp_path / "new" / "out", *options) == 2
        assert not (tmp_path / "new").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refused
