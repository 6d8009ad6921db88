"""The real compilers, in workers."""

import ctypes
import signal

import pytest

import dpsort
from dpsort.backends.compiling.compiler import Job
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.libraries import loaded_libraries
from dpsort.backends.source import DEVICE_CODE, entries_of
from tests.intel import tools
from tests.support.planning import H100, Shaped, plan_on

(TINY_SORT,) = entries_of(plan_on(H100, dpsort.sort, Shaped((9,), "uint32")))


@pytest.fixture
def nvrtc():
    return pytest.importorskip("dpsort.backends.cuda.compiler").Nvrtc(90)


def handler_and_flags():
    action = (ctypes.c_uint64 * 32)()
    ctypes.CDLL(None).sigaction(signal.SIGINT, None, action)
    return action[0], action[17] & 0xFFFFFFFF


def test_nvrtc_gives_a_cubin_and_leaves_the_signal_handlers_alone(nvrtc):
    """In a process's first compilation, NVRTC 13.0 puts them back with other flags."""
    before, (cubin,) = handler_and_flags(), compile_kernels(nvrtc, [TINY_SORT])
    assert (cubin[:4], TINY_SORT.symbol.encode() in cubin) == (b"\x7fELF", True)
    assert handler_and_flags() == before


def test_a_worker_has_the_nvrtc_of_this_process_before_it_looks_for_one(nvrtc, monkeypatch):
    report = "[repr(__import__('dpsort.backends.libraries', fromlist='*').loaded_libraries('libnvrtc')).encode()]"
    monkeypatch.setattr(nvrtc, "job", lambda _: Job(eval, (report,)))
    assert compile_kernels(nvrtc, [TINY_SORT]) == [repr(loaded_libraries("libnvrtc")).encode()] != [b"[]"]


def test_an_error_in_a_kernel_comes_with_the_compilers_words(nvrtc):
    unknown = TINY_SORT._replace(fields=("no_such_field", *TINY_SORT.fields[1:]))
    with pytest.raises(RuntimeError, match=r"(?s)could not compile TinySort<.*NVRTC 1\d\.\d+ says.*no_such_field"):
        compile_kernels(nvrtc, [unknown])


def test_any_headers_can_share_a_unit_without_changing_a_kernel():
    device = tools.cpu_queue().sycl_device
    from dpsort.backends.sycl.compiler import Dpcpp

    compiler, headers = Dpcpp(device, for_cpu=False), sorted(DEVICE_CODE.glob("*/**/*.hpp"))
    names = [str(each.relative_to(DEVICE_CODE)) for each in headers if each.parent.name != "esimd"]
    alone = compiler.job([TINY_SORT])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(TINY_SORT.kernel), "headers", names)
        among_all = compiler.job([TINY_SORT])
    assert len(among_all.arguments[1]) > 4 * len(alone.arguments[1])
    assert among_all.function(*among_all.arguments) == alone.function(*alone.arguments)
