"""What the tests run inside `driver.on_card`."""

import os
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import dpsort  # It must come before dpctl looks for devices.

# isort: split
import dpctl
import dpnp

from dpsort.backends.sycl.device import sycl_device
from tests.intel import driver
from tests.support.planning import Shaped


class Submitted(NamedTuple):
    plan: object
    groups: list[int]
    """Of each launch that reached the card."""


def _on_device(argument):
    if isinstance(argument, tuple):
        return tuple(map(_on_device, argument))
    if not isinstance(argument, Shaped):
        return argument
    # Only bits are compared, so 64-bit floats will do on a card for which dpnp refuses to make them.
    return dpnp.asarray(dpnp.tensor.usm_ndarray(argument.shape, argument.dtype))


def submit(calls):
    results = []
    for function, given, given_options in calls:
        arguments, options = _on_device(given), {name: _on_device(each) for name, each in given_options.items()}
        before = len(driver.launched_groups())
        # The check of the ESIMD kernels needs their results.
        with mock.patch("dpsort.backends.sycl.device.check_esimd"):
            function(*arguments, **options)
        dpnp.empty(1).sycl_queue.wait()
        results.append(Submitted(dpsort.explain(function, *arguments, **options), driver.launched_groups()[before:]))
    return results


def error_of(call, changes):
    """What comes of a call whose last kernel is changed after planning."""
    queue = dpctl.SyclQueue()
    device = sycl_device(queue)
    plan = call.plan(device.facts)
    launch = plan.launches[-1]
    plan = replace(plan, launches=(launch._replace(kernel=replace(launch.kernel, **changes)),))
    try:
        device.load(plan).launch([1 << 20] * 8, (queue, ())).wait()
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
