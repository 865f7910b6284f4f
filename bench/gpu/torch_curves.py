"""Profiles one of torch_networks.py's networks on green contexts.

Usage: torch_curves.py resnet50|bert|prefill|decode[-eager] PROFILE
"""

from __future__ import annotations

import sys
from collections.abc import Callable

import gpuplan
import torch
from torch_networks import BATCHES, Network, leave

SMS = (4, 8, 16, 24, 32, 48, 64, 88, 120)


def main() -> None:
    name, path = sys.argv[1:]
    network = Network(name)
    prepared: dict[int, Callable[[], object]] = {}

    def work(batch: int) -> None:
        # Each size has all the batches in turn, so a new stream begins with a change of batch.
        if batch not in prepared:
            prepared.clear()
            prepared[batch] = network.prepare(batch)
        prepared[batch]()

    device_sms = torch.cuda.get_device_properties(0).multi_processor_count
    sizes = [size for size in SMS if size < device_sms]
    gpuplan.profile(work, path, sms=sizes, batches=BATCHES)
    leave(0)


if __name__ == "__main__":
    main()
