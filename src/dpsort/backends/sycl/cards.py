"""Intel GPUs by name, to compile for where there is none. Their facts are what Intel's driver reports."""

import json
from pathlib import Path

from dpsort.plans.facts import DeviceFacts

RECORD = Path(__file__).with_suffix(".json")
RECORDED = {tuple(name.split()): DeviceFacts(**facts) for name, facts in json.loads(RECORD.read_text()).items()}
"""By the driver's name for the card, and the SYCL backend."""

_NAMES = {
    "Max 1100": "pvc",
    "Arc A770": "dg2",
    "Arc B580": "bmg",
    "Iris Xe": "tgllp",
    "Meteor Lake": "mtl",
    "Lunar Lake": "lnl",
    "Panther Lake": "ptl",
}
CARDS = {name: RECORDED[card, "level_zero"] for name, card in _NAMES.items()}
