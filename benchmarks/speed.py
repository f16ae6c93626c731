"""Times detection on the CPU from files to files, start-up included, with each process's peak memory.

python benchmarks/speed.py DIR [peer] [sizes] [kinds] [papers] [granule] [cluster]

It makes its inputs in DIR, or reuses them. `peer` needs torchgeo and onnxruntime, `papers` torch, and
`sizes` 20 GB of disk. Runs on Linux and macOS.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
ROUNDS = 3


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def timed(*arguments: object) -> Timing:
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], cwd=HERE.parent, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return Timing(
        time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    )


def median(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(t.seconds for t in timings), max(t.megabytes for t in timings))


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.out = folder, folder / "result"

    def pair(self, kind: str, side: int) -> list[Path]:
        folder = self.folder / f"{kind}-{side}"
        if not (folder / "complete").exists():
            timed(HERE / "inputs.py", folder, kind, side)
        return [next(folder.glob(f"{date}*")) for date in ("before", "after")]

    def imaf(self, *arguments: object) -> Timing:
        return timed("-m", "imaf_core", *arguments, "--quiet")

    def detect(self, kind: str, side: int, *options: object) -> Timing:
        return self.imaf("detect", *self.pair(kind, side), "--out", self.out, "--device", "cpu", *options)

    def report(self) -> dict:
        return json.loads((self.out / "report.json").read_text(encoding="utf-8"))

    def peer(self) -> None:
        graph, pair = self.folder / "peer.onnx", self.pair("tiled", 4096)
        if not graph.exists():
            timed(HERE / "peer.py", "export", graph)
        peer = (HERE / "peer.py", "detect", graph, *pair, self.folder / "peer")
        rounds = [(self.detect("tiled", 4096), timed(*peer), timed(*peer, "openvino")) for _ in range(ROUNDS)]
        ours, *peers = map(median, map(list, zip(*rounds, strict=True)))
        print(f"4096² RGB on {self.report()['device']}: {ours}; {self.report()['timings']}")
        for engine, timing in zip(("ONNX Runtime", "OpenVINO"), peers, strict=True):
            print(f"  peer on {engine}: {timing}; {timing.seconds / ours.seconds:.1f} times as long")
        print(f"512² RGB: {median([self.detect('tiled', 512) for _ in range(5)])}")
        sys.stdout.flush()
        subprocess.run([sys.executable, HERE / "network_share.py", *pair], check=True)

    def sizes(self) -> None:
        cases = [
            ("bands", 10980, ()),
            ("stack", 10980, ()),
            ("raw", 34722, ()),
            ("speckled", 11100, ("--model", "irmad")),
        ]
        for kind, side, options in cases:
            small_side = round(side / 10**0.5 / 2) * 2
            small, large = (self.detect(kind, length, *options) for length in (small_side, side))
            ratio = large.seconds / side**2 / (small.seconds / small_side**2)
            print(f"{kind}: {small_side}² {small}; {side}² {large}; time per pixel × {ratio:.2f}", end="; ")
            print(f"{self.report()['polygons']:,} polygons; {self.report()['timings']}", flush=True)

    def kinds(self) -> None:
        for kind in ("tiled", "striped", "reprojected", "bands", "jp2"):
            print(f"{kind}, 3072²: {self.detect(kind, 3072)}; {self.report()['timings']}")
        for model in ("irmad", "buildings"):
            print(f"{model}, 3072²: {self.detect('tiled', 3072, '--model', model)}")
        print(f"threshold, 3072²: {self.imaf('threshold', self.out, '--threshold', 0.3)}")
        print(f"thorough, 3072²: {self.detect('tiled', 3072, '--thorough')}")
        for command in (
            ("plan", *self.pair("tiled", 3072)),
            ("models",),
            ("demo", "--out", self.folder / "demo"),
        ):
            print(f"{command[0]}: {self.imaf(*command)}")

    def papers(self) -> None:
        for network in ("imaf-fast", "imaf", "ccsnet"):
            model = self.folder / f"{network}.safetensors"
            if not model.exists():
                timed(HERE / "inputs.py", model, network)
            timing = self.detect("tiled", 2048, "--model", model)
            print(f"{network}, 2048²: {timing}; {self.report()['timings']}")

    def granule(self) -> None:
        print(f"JPEG 2000 band files, 10980²: {self.detect('jp2', 10980)}; {self.report()['timings']}")

    def cluster(self) -> None:
        sys.path.insert(0, str(HERE.parent / "tests"))
        from clusters import loopback_cluster

        table = self.folder / "pairs.csv"
        rows = [",".join(map(str, (number, *self.pair("tiled", 4096)))) for number in range(12)]
        table.write_text("\n".join(["name,before,after", *rows]), encoding="utf-8")
        jobs = {
            "detect, 16384²": ("detect", *self.pair("tiled", 16384)),
            "batch, twelve pairs of 4096²": ("batch", table),
        }
        for name, job in jobs.items():
            seconds = []
            for workers in (1, 2):
                with loopback_cluster(self.folder, workers) as (address, _), TemporaryDirectory() as out:
                    seconds.append(self.imaf(*job, "--out", out, "--scheduler", address).seconds)
            one, two = seconds
            print(f"{name}, on Dask: one worker {one:.1f} s, two {two:.1f} s; × {one / two:.2f}", flush=True)


if __name__ == "__main__":
    bench = Bench(Path(sys.argv[1]).absolute())
    for part in sys.argv[2:] or ("peer", "sizes", "kinds", "papers", "granule", "cluster"):
        getattr(bench, part)()
