"""Does IMAF-fast reach FC-Siam-diff's ten-minute F1 in a third of the time? Each learns on one thread.

python -m benchmarks.learning.race peer WORK --levir DIR
python -m benchmarks.learning.race imaf-fast WORK
"""

from __future__ import annotations

import argparse

import torch

from imaf_core.networks.base import RGB
from imaf_core.training.loop import fit
from imaf_core.training.recipes import DEFAULT
from imaf_core.training.starting import new_network
from imaf_core.training.validation import Validation

from .packs import add_data_arguments, pack_all
from .peer import Peer
from .trials import Part, scenes_of

MINUTES = {"peer": 10, "imaf-fast": 10 / 3}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=MINUTES)
    add_data_arguments(parser)
    arguments = parser.parse_args()
    pack_all(arguments)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = Peer(RGB) if arguments.network == "peer" else new_network(arguments.network, RGB, imagenet=True)
    train, validation = (scenes_of(Part(f"levir-{split}"), arguments.work) for split in ("train", "val"))
    run = fit(network, train, validation, DEFAULT, minutes=MINUTES[arguments.network])
    score = Validation(validation, network, pixels=1e9).score(network)
    print(
        f"{arguments.network}: F1 {score.f1:.1%} on LEVIR's validation pairs after {run.seconds:.0f} s and "
        f"{run.steps} steps; {run.data_seconds / run.seconds:.1%} of the time went on data"
    )
