"""What the tests run inside `driver.on_card`."""

import os
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import dpsort  # It must come before dpctl looks for devices.

# isort: split
import dpnp

from dpsort.backends.sycl.device import sycl_device
from tests.intel import driver
from tests.support.planning import Shaped
from tests.support.samples import entries_for


class Submitted(NamedTuple):
    plan: object
    groups: list[int]
    """Of each launch that reached the card."""


def _on_device(argument):
    if isinstance(argument, tuple):
        return tuple(map(_on_device, argument))
    return dpnp.empty(argument.shape, dtype=argument.dtype) if isinstance(argument, Shaped) else argument


def _launch(plan):
    """With no arrays. Nothing executes, so any address will do."""
    queue = dpnp.empty(1).sycl_queue
    sycl_device(queue).load(plan).launch([1 << 20] * 8, (queue, ())).wait()
    return plan


def _facts():
    return sycl_device(dpnp.empty(1).sycl_queue).facts


def _call(call):
    if getattr(call.arguments[0], "dtype", "") == "complex128":
        return _launch(call.plan(_facts()))  # dpnp makes no such array on a card without float64.
    arguments, options = _on_device(call.arguments), {name: _on_device(each) for name, each in call.options.items()}
    with mock.patch("dpsort.engine.esimd_check.check_esimd"):  # It needs results.
        call.function(*arguments, **options)
    dpnp.empty(1).sycl_queue.wait()
    return dpsort.explain(call.function, *arguments, **options)


def submit(calls):
    device, results = sycl_device(dpnp.empty(1).sycl_queue), []
    device.load_kernels(entries_for(device.facts, calls))  # At once, which is quicker.
    for call in calls:
        before = len(driver.launched_groups())
        results.append(Submitted(_call(call), driver.launched_groups()[before:]))
    return results


def error_of(call, changes):
    """What comes of a call whose last kernel is changed after planning."""
    plan = call.plan(_facts())
    launch = plan.launches[-1]
    plan = replace(plan, launches=(launch._replace(kernel=replace(launch.kernel, **changes)),))
    try:
        _launch(plan)
    except RuntimeError as error:
        return str(error)
    return ""


def modules_built_for(call, folder):
    """With an empty cache, the number of times that the driver's compiler ran."""
    os.environ["DPSORT_CACHE_DIR"] = str(folder / "ours")
    os.environ["NEO_CACHE_DIR"] = str(folder)
    submit([call])
    return len(list(folder.rglob("*.l0_cache")))


def refusal_of(call):
    try:
        submit([call])
    except MemoryError as error:
        return str(error)
    return ""
