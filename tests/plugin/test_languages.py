import pytest
from imaf.plugin import i18n
from qgis.core import QgsApplication, QgsProcessingException, QgsSettings
from qgis_helpers import add_polygons, town_box


@pytest.fixture
def speak():
    def set_language(locale):
        QgsSettings().setValue("locale/overrideFlag", True)
        QgsSettings().setValue("locale/userLocale", locale)
        i18n.catalogue.cache_clear()

    yield set_language
    QgsSettings().remove("locale")
    i18n.catalogue.cache_clear()


@pytest.mark.parametrize(
    ("locale", "word"),
    [
        ("es_MX", "Instalar"),
        ("ko", "설치"),
        ("zh-Hans", "安装"),
        ("zh_CN", "安装"),
        ("zh-Hant", "Install"),
        ("fi", "Install"),
    ],
)
def test_the_plugin_follows_qgis_language(speak, locale, word):
    speak(locale)
    assert i18n.tr("Install") == word


def test_an_algorithm_and_an_error_from_the_core_are_translated(speak, run_algorithm, town):
    speak("es")
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("imaf:summarisebyzone")
    assert algorithm.parameterDefinition("ZONES").description() == "Zonas"
    with pytest.raises(QgsProcessingException, match="Ninguna zona cae sobre"):
        run_algorithm(
            algorithm.id(), CHANGE=town[2], ZONES=add_polygons(town_box(-99, 0, -9, 9)), OUTPUT="memory:"
        )
