import pytest
from qgis.core import QgsProcessingException


def test_missing(run_algorithm, town, tmp_path):
    with pytest.raises(QgsProcessingException, match="nope"):
        run_algorithm("imaf:detectchanges", BEFORE="nope.tif", AFTER=town[1], OUTPUT=tmp_path / "o.tif")
