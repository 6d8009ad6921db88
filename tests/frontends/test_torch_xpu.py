"""PyTorch's XPU tensors, on a stand-in: CPU tensors that say they are on "xpu", and a real in-order SYCL queue."""

from types import SimpleNamespace

import pytest

import dpsort
from dpsort import moe
from dpsort.engine.calls import forget
from tests.frontends.batches import tied
from tests.intel import tools

torch = pytest.importorskip("torch")


class StandIn:
    def __init__(self):
        dpctl = pytest.importorskip("dpctl")
        cpu = tools.cpu_queue()
        self.queues = [dpctl.SyclQueue(cpu.sycl_context, cpu.sycl_device, property="in_order") for _ in range(2)]
        self.current, self.waits, self.used, self.allocated = self.queues[0], True, [], []

    def install(self, patch):
        from dpsort.backends.sycl.device import runtime

        stand_in, empty = self, torch.empty

        class Program(runtime.SyclProgram):
            def launch(self, pointers, order):
                stand_in.used.append(order[0])
                stand_in.last = super().launch(pointers, order)
                if stand_in.waits:  # PyTorch's CPU operations aren't on the queue, as XPU ones would be.
                    stand_in.last.wait()

        def empty_on_cpu(*args, device=None, **options):
            assert device.type == "xpu"
            self.allocated.append(empty(*args, **options))
            return self.allocated[-1]

        patch.setattr(runtime, "SyclProgram", Program)
        patch.setattr(torch, "empty", empty_on_cpu)
        patch.setattr(torch.Tensor, "is_cpu", False)
        patch.setattr(torch.Tensor, "device", torch.device("xpu", 0))
        patch.setattr(torch.xpu, "current_stream", lambda _: SimpleNamespace(sycl_queue=self.current.addressof_ref()))


@pytest.fixture(scope="module")
def queues_that_last():
    return StandIn()


@pytest.fixture
def xpu(queues_that_last):
    stand_in = queues_that_last
    stand_in.current, stand_in.waits, stand_in.used, stand_in.allocated = stand_in.queues[0], True, [], []
    with pytest.MonkeyPatch.context() as patch:
        forget()
        stand_in.install(patch)
        yield stand_in
    forget()


def test_a_call_goes_to_the_current_queue_and_does_not_wait(xpu):
    x, xpu.waits = torch.randn(1 << 23, generator=torch.Generator().manual_seed(0)), False
    for queue in xpu.queues:
        xpu.current = queue
        found = dpsort.argsort(x)
        assert xpu.last.execution_status.name != "complete"
        queue.wait()
        assert torch.equal(found, x.argsort(stable=True))
    assert xpu.used == xpu.queues
    assert {each.dtype for each in xpu.allocated} == {torch.int64, torch.uint8}  # Scratch is PyTorch's too.


def test_bfloat16_views_in_place(xpu):
    x = torch.from_numpy(tied(50, 60)).bfloat16()[:, ::2, 5:]
    expected = x.sort(dim=1, descending=True, stable=True).values
    assert dpsort.sort(x, axis=1, descending=True, out=x) is x
    assert torch.equal(x, expected)
    assert xpu.used


def test_gradients(xpu):
    x = torch.from_numpy(tied(5, 16)).requires_grad_()
    weights, indices = moe.route(x, 2, index_dtype="int64")
    ours = dpsort.top_k(x, 3).values.square().sum() + weights[..., 0].sum()
    best = x.sort(descending=True, stable=True).values[..., :3]
    theirs = best.square().sum() + x.gather(-1, indices).softmax(-1)[..., 0].sum()
    assert torch.allclose(torch.autograd.grad(ours, x)[0], torch.autograd.grad(theirs, x)[0], atol=1e-6)
    assert len(xpu.used) == 3
