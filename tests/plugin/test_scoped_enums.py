"""Under Qt 6, QGIS has its enum values only within their enums. scripts/check_types.py checks Qt's own."""

import ast
import enum

import qgis.core
import qgis.gui
from qgis_helpers import ROOT

CLASSES = {**vars(qgis.core), **vars(qgis.gui)}


def unscoped(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "").startswith(("Qgs", "Qgis")):
            value = getattr(CLASSES.get(node.value.id), node.attr, None)
            if isinstance(value, enum.Enum) or (isinstance(value, int) and type(value) is not int):
                yield ast.unparse(node)


def test_every_enum_value_is_named_with_its_enum():
    assert list(unscoped("QgsTask.CanCancel, QgsTask.Flag.CanCancel, Qgis.Info")) == [
        "QgsTask.CanCancel",
        "Qgis.Info",
    ]
    assert not [
        name for path in ROOT.glob("plugin/**/*.py") for name in unscoped(path.read_text(encoding="utf-8"))
    ]
