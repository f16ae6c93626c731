"""A map server on loopback: XYZ, WMS, WMTS and plain files, all behind one token."""

import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from osgeo import gdal
from qgis.core import QgsDataSourceUri

TOKEN = "hunter2secret"
HALF_WORLD = 20037508.342789244
ZOOM = 18  # 0.42 m on the ground at the town


class MapServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, raster):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.raster = raster
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tiles = []  # those asked for
        self.is_missing = lambda column, row: False
        self.delay = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        """A client may hang up."""

    def source(self, kind):
        """The source of a layer of QGIS's wms provider."""
        picture = {"format": "image/png", "layers": "town"}
        url = f"{self.url}/{kind}?token={TOKEN}"
        parameters = {
            "xyz": {"type": "xyz", "zmax": "19", "url": f"{self.url}/tiles/{{z}}/{{x}}/{{y}}?token={TOKEN}"},
            "wms": {**picture, "crs": "EPSG:32631", "styles": "", "url": url},
            "wmts": {
                **picture,
                "crs": "EPSG:3857",
                "styles": "default",
                "tileMatrixSet": "web",
                "url": f"{url}&SERVICE=WMTS&REQUEST=GetCapabilities",
            },
        }[kind]
        uri = QgsDataSourceUri()
        for key, value in parameters.items():
            uri.setParam(key, value)
        return bytes(uri.encodedUri()).decode()

    def picture(self, bounds, crs, width, height):
        name = f"/vsimem/{uuid.uuid4().hex}.png"
        place = {"outputBounds": bounds, "dstSRS": crs, "width": width, "height": height}
        warped = gdal.Warp("", str(self.raster), format="MEM", dstAlpha=True, resampleAlg="bilinear", **place)
        gdal.Translate(name, warped, creationOptions=["ZLEVEL=1"])
        file = gdal.VSIFOpenL(name, "rb")
        data = gdal.VSIFReadL(1, gdal.VSIStatL(name).size, file)
        gdal.VSIFCloseL(file)
        gdal.Unlink(name)
        return bytes(data)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        query = {key.lower(): value for key, value in parse_qsl(parts.query)}
        if query.get("token") != TOKEN:
            self._send(403)
        elif tile := re.fullmatch(r"/tiles/(\d+)/(\d+)/(\d+)", parts.path):
            self._send_tile(*map(int, tile.groups()))
        elif parts.path == "/town.tif":
            self._send_range(server.raster.read_bytes())
        elif query.get("request") == "GetMap":
            bounds = list(map(float, query["bbox"].split(",")))
            self._send(200, server.picture(bounds, query["crs"], int(query["width"]), int(query["height"])))
        elif parts.path in ("/wms", "/wmts"):
            text = (
                (_WMS if parts.path == "/wms" else _WMTS)
                .replace("SERVER", server.url)
                .replace("SECRET", TOKEN)
            )
            self._send(200, text.encode(), "text/xml")
        else:
            self._send(404)

    def _send_tile(self, zoom, column, row):
        self.server.tiles.append((column, row))
        time.sleep(self.server.delay)
        if self.server.is_missing(column, row):
            return self._send(404)
        side = 2 * HALF_WORLD / 2**zoom
        left, top = column * side - HALF_WORLD, HALF_WORLD - row * side
        self._send(200, self.server.picture((left, top - side, left + side, top), "EPSG:3857", 256, 256))

    def _send_range(self, data):
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked:
            return self._send(200, data, "image/tiff")
        first, last = int(asked[1]), min(int(asked[2]), len(data) - 1)
        self._send(206, data[first : last + 1], "image/tiff", f"bytes {first}-{last}/{len(data)}")

    def _send(self, status, body=b"", kind="image/png", content_range=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


_LINK = (
    '<DCPType><HTTP><Get><OnlineResource xlink:href="SERVER/wms?token=SECRET&amp;"/></Get></HTTP></DCPType>'
)
_WMS = f"""<WMS_Capabilities version="1.3.0" xmlns="http://www.opengis.net/wms"
 xmlns:xlink="http://www.w3.org/1999/xlink"><Service><Name>WMS</Name><Title>Town</Title></Service>
<Capability><Request><GetMap><Format>image/png</Format>{_LINK}</GetMap></Request>
<Layer><Name>town</Name><Title>Town</Title><CRS>EPSG:32631</CRS>
<BoundingBox CRS="EPSG:32631" minx="400000" miny="4900000" maxx="600000" maxy="5100000"/></Layer>
</Capability></WMS_Capabilities>"""
_WMTS = f"""<Capabilities version="1.0.0" xmlns="http://www.opengis.net/wmts/1.0"
 xmlns:ows="http://www.opengis.net/ows/1.1"><Contents>
<Layer><ows:Identifier>town</ows:Identifier><ows:Title>Town</ows:Title>
<ows:WGS84BoundingBox><ows:LowerCorner>2 44</ows:LowerCorner><ows:UpperCorner>4 46</ows:UpperCorner>
</ows:WGS84BoundingBox><Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style>
<Format>image/png</Format><TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile"
 template="SERVER/tiles/{{TileMatrix}}/{{TileCol}}/{{TileRow}}?token=SECRET"/></Layer>
<TileMatrixSet><ows:Identifier>web</ows:Identifier><ows:SupportedCRS>EPSG:3857</ows:SupportedCRS>
<TileMatrix><ows:Identifier>{ZOOM}</ows:Identifier>
<ScaleDenominator>{2 * HALF_WORLD / 2**ZOOM / 256 / 0.00028}</ScaleDenominator>
<TopLeftCorner>{-HALF_WORLD} {HALF_WORLD}</TopLeftCorner><TileWidth>256</TileWidth>
<TileHeight>256</TileHeight>
<MatrixWidth>{2**ZOOM}</MatrixWidth><MatrixHeight>{2**ZOOM}</MatrixHeight></TileMatrix></TileMatrixSet>
</Contents></Capabilities>"""
