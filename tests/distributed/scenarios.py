"""What every rank runs. All make the same whole, take their own part, and compare with the single-device call."""

import itertools
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort import distributed
from dpsort.distributed import local_sorts, sorted_parts
from dpsort.distributed.engine import Engine
from dpsort.distributed.memory import memory_of
from dpsort.distributed.world import _engine_of
from tests.support.reference import assert_same_bits, stable_argsort, take

LENGTH = 1003


class Rank:
    def __init__(self, comm, place):
        engine = _engine_of(comm)
        self.comm, self.number, self.size, self.place = comm, engine.rank, engine.size, place
        self._turn = itertools.count()

    def lengths(self, total):
        """Even, very unequal, and with empty parts at either end, in turn."""
        kinds = [
            np.ones(self.size),
            30.0 ** np.arange(self.size),
            np.arange(self.size) % 2,
            np.arange(self.size)[::-1] > 0,
        ]
        weights = kinds[next(self._turn) % len(kinds)] + 1e-9
        return np.diff(np.round(np.cumsum([0, *weights]) / weights.sum() * total).astype(int))

    def own(self, whole, lengths, axis=-1):
        return np.split(whole, np.cumsum(lengths)[:-1], axis)[self.number].copy()

    def put(self, host):
        return self.place.having(host.dtype).put(host)

    def assert_holds(self, found, expected, keys=None):
        assert_same_bits(self.place.having((expected if keys is None else keys).dtype).get(found), expected)


def check_sorts(rank, whole, lengths, functions=("sort", "argsort"), balance=False, transport="auto", **order):
    indices, part = stable_argsort(whole, **order), rank.put(rank.own(whole, lengths))
    shares = [len(each) for each in np.array_split(whole, rank.size)] if balance else lengths
    options = {"balance": balance, "transport": transport, **order}
    for function in functions:
        expected = indices if function == "argsort" else take(whole, indices)
        rank.assert_holds(getattr(distributed, function)(part, rank.comm, **options), rank.own(expected, shares), whole)
    rank.assert_holds(part, rank.own(whole, lengths))


def sorts_of_every_distribution(rank):
    orders = itertools.cycle([{}, {"descending": True, "balance": True}, {"descending": True, "nan": "largest"}])
    for name, dtype in zip(DISTRIBUTIONS | ADVERSARIES, itertools.cycle(("int64", "float32")), strict=False):
        check_sorts(rank, generate(name, LENGTH, dtype), rank.lengths(LENGTH), ["argsort"], **next(orders))
    mostly_nan = generate("nans_and_zeros", LENGTH, "float32")
    mostly_nan[np.arange(LENGTH) % 5 > 0] *= np.nan
    for whole in (mostly_nan, np.ones(LENGTH, np.float32), mostly_nan[:1], mostly_nan[:0]):
        check_sorts(rank, whole, rank.lengths(len(whole)), **next(orders))
    with mock.patch.object(local_sorts, "NARROW_INDEX_LIMIT", 0):
        check_sorts(rank, mostly_nan, rank.lengths(LENGTH), ["argsort"])
    if rank.size == 5:
        check_sorts(rank, np.arange(10, 0, -1), [0, 0, 2, 4, 4], balance=True)


def keys_of_every_width(rank):
    for dtype in ("bool", ml_dtypes.bfloat16, "uint64", "complex128"):
        whole = generate("nans_and_zeros", LENGTH, "uint8" if dtype == "bool" else dtype)
        whole = whole > 99 if dtype == "bool" else whole.round(1) if dtype == "complex128" else whole
        check_sorts(rank, whole, rank.lengths(LENGTH), ["argsort"], descending=True)


def values(rank):
    keys, lengths = generate("sixteen_values", LENGTH, "int64"), rank.lengths(LENGTH)
    columns, order = (generate("uniform", (LENGTH, 3), "float32"), np.arange(LENGTH)), stable_argsort(keys)
    own_keys, *own = (rank.put(rank.own(each, lengths, 0)) for each in (keys, *columns))
    for transport in ("auto", "host"):
        found = distributed.sort_by_key(own_keys, tuple(own), rank.comm, transport=transport)
        for each, whole in zip((found.keys, *found.values), (keys, *columns), strict=True):
            rank.assert_holds(each, rank.own(whole[order], lengths, 0))
    rank.assert_holds(distributed.sort_by_key(own_keys, own[1], rank.comm).values, rank.own(order, lengths))


def selections(rank):
    names = ("normal", "all_equal", "nans_and_zeros", "sixteen_values", "sorted", "nans_and_zeros")
    whole = np.stack([generate(name, 203, "float32") for name in names]).reshape(2, 3, 203)
    whole[1, 2] = np.nan
    for k, mode, nan in (
        (0, "largest", "last"),
        (9, "largest", "largest"),
        (150, "smallest", "last"),
        (202, "largest", "last"),
    ):
        part, order = rank.put(rank.own(whole, rank.lengths(203))), stable_argsort(whole, -1, mode == "largest", nan)
        best = distributed.top_k(part, k, rank.comm, mode=mode, nan=nan, transport="host" if k == 9 else "auto")
        with mock.patch.object(sorted_parts, "PLACES_PER_SEARCH", 4):
            single = distributed.kth_value(part, k, rank.comm, mode=mode, nan=nan)
        for found, where in ((best, slice(k)), (single, k)):
            rank.assert_holds(found.indices, order[..., where])
            rank.assert_holds(found.values, take(whole, order)[..., where])
    is_on_host = rank.place.name == "numpy" or getattr(part, "is_cpu", False)
    if is_on_host:
        with pytest.raises(ValueError, match="q must be from 0 to 1, got 7"):
            distributed.quantile(part, rank.put(np.array([0.5, 7])), rank.comm)
    undefined, too_high = (0.9, 1) if is_on_host else (np.nan, 7)
    for x, q, options in [
        (whole, [0, 0.25, 0.613, 1], {"axis": -1, "nan": "omit"}),
        (whole, np.array([[0.3, undefined]]), {"axis": 2, "interpolation": "midpoint", "keepdims": True}),
        (whole, 0.4, {"nan": "omit", "interpolation": "nearest"}),
        (generate("uniform", 203, "int64"), (0.5, 0.77), {}),
        (generate("uniform", 203, "int64"), (), {"interpolation": "higher"}),
        (whole, np.array([1e-40, too_high], np.float32), {"axis": -1, "interpolation": "higher"}),
        (whole[..., :0], 0.5, {"axis": -1}),
    ]:
        given = rank.put(q) if isinstance(q, np.ndarray) else q
        found = distributed.quantile(rank.put(rank.own(x, rank.lengths(x.shape[-1]))), given, rank.comm, **options)
        rank.assert_holds(found, rank.place.get(dpsort.quantile(rank.put(x), given, **options)))


def failures(rank):
    """The last rank does something wrong, and every rank hears of it."""
    x, is_last, last = rank.put(np.arange(5, dtype=np.float32)), rank.number == rank.size - 1, rank.size - 1
    for error, message, wrong in [
        (ValueError, "nan must be one of", lambda: distributed.sort(x, rank.comm, nan="first")),
        (TypeError, "unexpected keyword argument 'dim'", lambda: distributed.sort(x, rank.comm, dim=0)),
        (TypeError, "x must be a dpnp.ndarray", lambda: distributed.sort([1, 2], rank.comm)),
        (ValueError, "takes 1-D parts", lambda: distributed.sort(x[None], rank.comm)),
        (TypeError, "k must be an integer", lambda: distributed.top_k(x, 1.5, rank.comm)),
        (ValueError, "q must be from 0 to 1", lambda: distributed.quantile(x, 2, rank.comm)),
    ]:
        with pytest.raises(error, match=f"on rank {last}: .*{message}"):
            wrong() if is_last else distributed.sort(x, rank.comm)
    if rank.size > 1:
        with pytest.raises(ValueError, match=rf"rank {last} calls top_k.*transport=host"):
            distributed.top_k(x, 1, rank.comm, transport="host" if is_last else "auto")
        with pytest.raises(ValueError, match=rf"rank {last} calls sort\(float32\[n\], descending=True"):
            distributed.sort(x, rank.comm, descending=is_last)
    with pytest.raises(ValueError, match=f"k must be from 0 to {5 * rank.size}, got 99"):
        distributed.top_k(x, 99, rank.comm)

    for call in (
        lambda: distributed.argsort(x, rank.comm),
        lambda: distributed.top_k(x, 2, rank.comm),
        lambda: distributed.quantile(x, 0.3, rank.comm),
    ):
        assert _refuse_each_allocation(rank, x, call) >= 4
    rank.assert_holds(x, np.arange(5, dtype=np.float32))
    check_sorts(rank, generate("normal", LENGTH, "float32"), rank.lengths(LENGTH))


def _refuse_each_allocation(rank, model, call):
    kind = type(memory_of(model, "x"))
    empty = kind.empty
    for refused in itertools.count():
        numbers = itertools.count()

        def refusing(memory, size, numbers=numbers, refused=refused):
            if next(numbers) == refused and rank.number == rank.size - 1:
                raise MemoryError("refused")
            return empty(memory, size)

        with mock.patch.object(kind, "empty", refusing):
            try:
                call()
            except MemoryError as error:
                assert str(error) == f"on rank {rank.size - 1}: refused"  # noqa: PT017
            else:
                return refused


class Counting(Engine):
    """Notes the bytes that this rank hands to each collective."""

    def __init__(self, comm):
        self._engine, self.sent = _engine_of(comm), []
        self.rank, self.size = self._engine.rank, self._engine.size

    def takes(self, memory):
        return self._engine.takes(memory)

    def add_up(self, counts):
        self.sent.append(counts.nbytes)
        return self._engine.add_up(counts)

    def gather(self, memory, sent, received):
        self.sent.append(len(sent))
        self._engine.gather(memory, sent, received)

    def exchange(self, memory, sent, *others):
        self.sent.append(len(sent))
        self._engine.exchange(memory, sent, *others)


def costs(rank):
    length = 300_000
    for name, dtype, collectives in (("uniform", "int64", 12), ("all_equal", "int64", 12), ("zipf", "float32", 11)):
        part, engine = rank.put(generate(name, length, dtype, rank.number)), Counting(rank.comm)
        distributed.argsort(part, engine)
        assert len(engine.sent) == collectives
        assert 0 < sum(engine.sent) - length * (np.dtype(dtype).itemsize + 4) < 1e6
    for call, most in ((distributed.top_k, 2000), (distributed.kth_value, 20_000)):
        call(part, 100, engine := Counting(rank.comm))
        assert sum(engine.sent) < most


def through_the_engines_own_memory(rank):
    """PyTorch's alone. NCCL takes nothing on the host, so there the copies go on to the GPU."""
    import torch

    staging = memory_of(torch.empty(0), "x")
    with mock.patch.object(type(_engine_of(rank.comm)), "staging", return_value=staging) as asked:
        check_sorts(rank, generate("normal", LENGTH, "float32"), rank.lengths(LENGTH), transport="host")
    assert asked.call_count == 3


def long_messages(rank):
    """MPI's alone."""
    from dpsort.distributed import mpi_engine

    send = mpi_engine.MpiEngine._send_in_pieces
    with (
        mock.patch.object(mpi_engine, "LONGEST_MESSAGE", 500),
        mock.patch.object(mpi_engine.MpiEngine, "_send_in_pieces", autospec=True, side_effect=send) as sending,
    ):
        whole = generate("normal", LENGTH, "float32")
        check_sorts(rank, whole, lengths := rank.lengths(LENGTH))
        found = distributed.top_k(rank.put(rank.own(whole, lengths)), 200, rank.comm)
        rank.assert_holds(found.indices, stable_argsort(whole, descending=True)[:200])
    assert sending.call_count >= 4


def on_a_side_stream(rank):
    """For a GPU with PyTorch. The keys are still being made when the call starts."""
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        part = torch.arange(LENGTH, device="cuda") * rank.size + rank.number
        found = distributed.sort(part, rank.comm)
        rank.assert_holds(found, np.arange(LENGTH) + LENGTH * rank.number)


def over_2_to_the_31_keys(rank):
    """For a GPU with PyTorch."""
    import torch

    length = 2**31 // rank.size + 9
    part = torch.randint(-(2**15), 2**15, (length,), dtype=torch.int16, device="cuda")
    found = distributed.sort(part, rank.comm)
    assert len(found) == length
    assert (found[1:] >= found[:-1]).all()
    engine, sums = (
        _engine_of(rank.comm),
        [sum(piece.sum().item() for piece in each.split(1 << 26)) for each in (part, found)],
    )
    ends = np.zeros((rank.size, 2), np.int64)
    ends[rank.number] = found[0].item(), found[-1].item()
    assert (np.diff(engine.add_up(ends).ravel()) >= 0).all()
    assert len(set(engine.add_up(np.array(sums)).tolist())) == 1
