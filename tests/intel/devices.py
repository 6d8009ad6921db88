"""The facts of Intel GPUs as their driver reports them. `python -m tests.intel.devices` asks it again."""

import json
from dataclasses import asdict, replace

from dpsort.backends.sycl.cards import RECORD, RECORDED
from tests.intel import driver

CARDS = [*((card, "level_zero") for card in ("pvc", "dg2", "bmg", "tgllp", "mtl", "lnl", "ptl")), ("pvc", "opencl")]


def reported_facts():
    import dpctl

    from dpsort.backends.sycl.device import sycl_device

    return sycl_device(dpctl.SyclQueue()).facts


def _record():
    from tests.intel.devices import reported_facts  # By the name that the other process can import.

    facts = {f"{card} {backend}": driver.on_card(card, reported_facts, backend=backend) for card, backend in CARDS}
    RECORD.write_text(json.dumps({name: asdict(each) for name, each in facts.items()}, indent=2) + "\n")


if __name__ == "__main__":
    _record()

PVC, ARC_A, ARC_B, IRIS_XE, METEOR_LAKE, LUNAR_LAKE, PANTHER_LAKE, PVC_OPENCL = (RECORDED[card] for card in CARDS)
UNLISTED = replace(IRIS_XE, name="an unlisted GPU", family="sycl-gpu", architecture="", progress="weakly_parallel")
ALL = (*RECORDED.values(), UNLISTED)
