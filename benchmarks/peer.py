"""The peer: TorchGeo's FC-Siam-diff (ResNet-18), from files to a mask and polygons.

peer.py export GRAPH                                   once, untimed; the weights are random
peer.py detect GRAPH BEFORE AFTER OUT [openvino]       on ONNX Runtime, or on IMAF's engine and precision
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

TILE, MARGIN = 512, 16


def export(graph: str) -> None:
    import torch
    from torchgeo.models import FCSiamDiff

    torch.manual_seed(0)
    model = FCSiamDiff(encoder_name="resnet18", encoder_weights=None, in_channels=3, classes=1).eval()
    # Random weights must not bury the peer in polygons, so its bias is set for no change at all.
    torch.nn.init.constant_(model.segmentation_head[0].bias, -1000)
    torch.onnx.export(model, (torch.zeros(1, 2, 3, TILE, TILE),), graph, input_names=["pair"], dynamo=False)


def load(graph: str, engine: str) -> Callable[[np.ndarray], np.ndarray]:
    if engine == "openvino":
        sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
        from imaf_core.models.cpu_engine import import_openvino

        compiled = import_openvino().compile_model(graph, "CPU")
        return lambda pair: compiled(pair)[0]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return lambda pair: session.run(None, {"pair": pair})[0]


def detect(graph: str, before: str, after: str, out: str, engine: str = "onnxruntime") -> None:
    import pyogrio.raw
    import rasterio
    import shapely
    from rasterio import features
    from rasterio.windows import Window

    network, step = load(graph, engine), TILE - 2 * MARGIN
    Path(out).mkdir(exist_ok=True)
    with rasterio.open(before) as first, rasterio.open(after) as second:
        mask = np.zeros(second.shape, np.uint8)
        for row in range(0, second.height, step):
            for column in range(0, second.width, step):
                window = Window(column - MARGIN, row - MARGIN, TILE, TILE).intersection(
                    Window(0, 0, *mask.shape[::-1])
                )
                top, left = window.row_off - row + MARGIN, window.col_off - column + MARGIN
                pair = np.zeros((1, 2, 3, TILE, TILE), np.float32)
                for tile, date in zip(pair[0], (first, second), strict=True):
                    tile[:, top : top + window.height, left : left + window.width] = date.read(window=window)
                core = mask[row : row + step, column : column + step]
                core[:] = network(pair / 255)[0, 0, MARGIN:, MARGIN:][: core.shape[0], : core.shape[1]] > 0
        with rasterio.open(Path(out, "mask.tif"), "w", **{**second.profile, "count": 1}) as raster:
            raster.write(mask[None])
        shapes = [
            shapely.geometry.shape(shape) for shape, _ in features.shapes(mask, mask > 0, 4, second.transform)
        ]
        wkb = shapely.to_wkb(np.array(shapes, object))
        pyogrio.raw.write(f"{out}/mask.gpkg", wkb, [], [], geometry_type="Polygon", crs=second.crs.to_wkt())


if __name__ == "__main__":
    (export if sys.argv[1] == "export" else detect)(*sys.argv[2:])
