"""The ESIMD kernels have not run on hardware, so a device proves them on a known input before it sorts a user's."""

import weakref

import numpy as np

from dpsort.backends.device import Device
from dpsort.dtypes import KEY_TYPES
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.plan import Address, Plan
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import RowSort

_DISTINCT_KEYS = 251  # A prime, so that any step visits them all.
_REPEATS = (3, 130)  # One input that a work-group holds, and one of several tiles.
_STEP = 97
_SPREAD = 0x0103_0507  # Makes every digit vary, and keeps the keys under 2^32.

_proven: weakref.WeakSet[Device] = weakref.WeakSet()


def prove_esimd(device: Device) -> None:
    if device not in _proven:
        check_esimd(device)
        _proven.add(device)


def check_esimd(device: Device) -> None:
    for repeats in _REPEATS:
        keys, order = _known_input(repeats)
        plan = _plan(device, len(keys))
        sorted_keys, indices = np.empty_like(keys), np.empty_like(order)
        device.run_on_host_arrays(device.load(plan), [keys], [sorted_keys, indices])
        if not (np.array_equal(indices, order) and np.array_equal(sorted_keys, keys[order])):
            raise RuntimeError(
                f"method 'esimd' sorted {len(keys)} known keys wrongly on {device.facts.name}, so it is refused; "
                "use method='auto', and please report this with the output of `python -m dpsort info`"
            )


def _known_input(repeats: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys that step around a ring, and their stable order, which follows from the inverse step."""
    keys = np.arange(repeats * _DISTINCT_KEYS) * _STEP % _DISTINCT_KEYS * _SPREAD
    first_places = np.arange(_DISTINCT_KEYS) * pow(_STEP, -1, _DISTINCT_KEYS) % _DISTINCT_KEYS
    order = first_places[:, None] + np.arange(repeats) * _DISTINCT_KEYS
    return keys.astype(np.uint32), order.reshape(-1).astype(np.int32)


def _plan(device: Device, length: int) -> Plan:
    keys, sorted_keys, indices = (Rows(Address(slot)) for slot in (1, 2, 3))
    order = key_order(KEY_TYPES["uint32"], descending=False)
    builder = PlanBuilder(device.facts)
    task = RowSort(order, 1, length, 0, keys, sorted_keys, IndexRows(indices))
    return builder.finish(*plan_sort(builder, task, "esimd"))
