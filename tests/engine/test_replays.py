"""A planner that misuses a size is told so, or gets the right answer; what `explain` shows is what is replayed."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np
import pytest

import dpsort
from dpsort.engine.calls import forget
from dpsort.ops import selection
from dpsort.plans.arguments import NULL, u64
from dpsort.plans.plan import Choice, Kernel
from dpsort.plans.variables import Tape, Variable
from tests.engine.test_new_sizes import resolve
from tests.intel import devices
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu
from tests.support.samples import call, floats

KERNEL = Kernel("layout/zero.hpp", "Zero", (256,), 256)


@pytest.fixture
def planned_by(monkeypatch):
    """Has `top_k` planned by a function of the builder and the row's length. Gives a maker of calls by that length."""

    def install(planner, facts=H100):
        def plan_select(builder, task, method):
            planner(builder, task.columns)
            builder.trace(f"traced {task.columns}")
            return Choice("test", f"for {task.columns} keys")

        monkeypatch.setattr(selection, "plan_select", plan_select)
        gpu = RecordingGpu(facts)
        return lambda length: resolve(gpu, call(dpsort.top_k, floats(length), 1))

    forget()
    yield install
    forget()


def launched(bound):
    bound.bind()
    bound.load().launch([1 << 40] * 4, 5)
    return bound.device.launched[-1]


@pytest.mark.parametrize("text", [str, repr, "Tile<{}>".format, "{:d}".format], ids=["str", "repr", "format", "spec"])
def test_a_size_in_a_kernels_text_is_refused(planned_by, text):
    sized = planned_by(lambda builder, n: builder.launch(replace(KERNEL, parameters=(text(n),)), 1, times=NULL))
    with pytest.raises(RuntimeError, match="a plan for a size class failed") as caught:
        sized(9).bind()
    assert "a size was formatted into the kernel Zero<" in str(caught.value.__cause__)


@pytest.mark.parametrize("name", ["parameters", "threads", "cluster_size", "dynamic_bytes"])
def test_a_size_in_a_kernel_gets_a_plan_for_each_value(planned_by, name):
    def kernel(n):
        return replace(KERNEL, **{name: (n,) if name == "parameters" else n})

    sized = planned_by(lambda builder, n: builder.launch(kernel(n), 8, times=NULL))
    assert [getattr(launched(sized(n)).entry.kernel, name) for n in (2, 4)] == [
        getattr(kernel(n), name) for n in (2, 4)
    ]


@pytest.mark.parametrize("value", [5, 0.5])
def test_isinstance_answers_as_for_the_number(value):
    size, kinds = Tape().variable(value), (int, float, bool, Integral, Real, int | float, np.integer)
    assert [isinstance(size, each) for each in kinds] == [isinstance(value, each) for each in kinds]
    assert isinstance(size, Variable)
    assert isinstance(size / 2, float)


def test_messages_have_the_sizes_of_their_own_call(planned_by, monkeypatch, capsys):
    monkeypatch.setenv("DPSORT_TRACE", "1")
    sized = planned_by(lambda builder, n: builder.launch(KERNEL, n, vectors=u64(n)))
    assert sized(100).bind() is sized(200).bind()
    assert capsys.readouterr().err == "dpsort: traced 100\ndpsort: traced 200\n"
    assert (sized(300).plan.reason, sized(300).plan.launches[0].groups) == ("for 300 keys", 300)


@pytest.mark.parametrize(
    ("facts", "most"), [(H100, 2**31 - 1), (devices.PVC, 2**31 // KERNEL.threads - 1)], ids=["cuda", "sycl"]
)
def test_a_replayed_grid_stays_in_range(planned_by, facts, most):
    sized = planned_by(lambda builder, n: builder.launch(KERNEL, n - 10, times=NULL), facts)
    assert sized(11).bind() is sized(most + 10).bind()
    assert launched(sized(most + 10)).groups == most
    for groups in (-1, 0, most + 1, 2**32 + 1):
        with pytest.raises(ValueError, match=f"would launch {groups} work-groups of Zero; .* from 1 to {most}$"):
            sized(groups + 10).bind()


def test_a_replayed_argument_fits_its_field(planned_by):
    sized = planned_by(lambda builder, n: builder.launch(KERNEL, 1, count=n - 10, vectors=u64(n)))
    assert sized(10).bind() is sized(2**32 + 9).bind()
    assert launched(sized(2**32 + 9)).words == [2**32 - 1, 2**32 + 9]
    for count in (-1, 2**32):
        with pytest.raises(ValueError, match=f"would pass {count} to Zero as count"):
            sized(count + 10).bind()


def first(size):
    """Goes behind the tape's back."""
    return getattr(size, "value", size)


STALE = {
    "vectors": lambda builder, n: builder.launch(KERNEL, 1, vectors=u64(first(n))),
    "target": lambda builder, n: builder.launch(KERNEL, 1, target=builder.scratch(999).plus(first(n))),
    "the groups of Zero": lambda builder, n: builder.launch(KERNEL, first(n), times=NULL),
    "the kernels": lambda builder, n: builder.launch(replace(KERNEL, parameters=(first(n),)), 1, times=NULL),
    "a kernel": lambda builder, n: builder.launch(replace(KERNEL, threads=first(n)), 1, times=NULL),
    "the scratch": lambda builder, n: builder.scratch(256 * first(n)),
}


@pytest.mark.parametrize("part", STALE)
def test_explain_refuses_a_plan_that_would_not_run(planned_by, part):
    sized = planned_by(STALE[part])
    assert sized(32).plan.path == "test"
    with pytest.raises(RuntimeError, match=f"a size class gives .* for {part}, where a plan for these sizes has"):
        assert sized(64).plan


@pytest.mark.parametrize(("trace", "error"), [("1", RuntimeError), ("0", pytest.fail.Exception)])
def test_the_trace_and_the_tests_compare_each_replay(planned_by, monkeypatch, trace, error):
    monkeypatch.setenv("DPSORT_TRACE", trace)
    sized = planned_by(STALE["vectors"])
    sized(32).bind()
    with pytest.raises(error, match="gives 32 for vectors, where a plan for these sizes has 64"):
        sized(64).bind()
