"""Lengths past 2^31 and 2^32, checked on the GPU by PyTorch's elementwise operations."""

import pytest

import dpsort

pytestmark = [pytest.mark.only("torch"), pytest.mark.xdist_group("huge")]
CHUNK = 1 << 28


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if torch.cuda.mem_get_info()[0] < 55 << 30:
        pytest.skip("needs 55 GiB of free GPU memory")
    yield torch
    torch.cuda.empty_cache()


def checksums(x):
    """Sums of a mixing function of the items, which no reordering changes."""
    return sum(int(((part.long() * 0x9E3779B1) ** 2 >> 20).remainder(1 << 30).sum()) for part in x.split(CHUNK))


@pytest.mark.parametrize("length", [2**31 + 1, 2**32 - 1, 2**32 + 5])
@pytest.mark.parametrize("method", ["onesweep", "counting"])
def test_long_keys(place, torch, length, method):
    x = torch.empty(length, dtype=torch.int16, device="cuda").random_(-(2**15), 2**15)
    x[: length // 2 + 9] = 77  # One bin of over 2^30 keys.
    before = checksums(x)
    dpsort.sort(x, out=x, method=method)
    assert bool((x[:-1] <= x[1:]).all())
    assert checksums(x) == before


@pytest.mark.parametrize("length", [2**31 + 1, 2**32 + 5])
def test_long_argsort_is_stable(place, torch, length):
    x = torch.empty(length, dtype=torch.uint8, device="cuda").random_(0, 256)
    indices = dpsort.argsort(x)
    for start in range(0, length, CHUNK):
        part = indices[start : start + CHUNK + 1]
        assert 0 <= int(part.min()) <= int(part.max()) < length
        # Strictly rising pairs of (key, index) are distinct, so they are the one stable order.
        pairs = x[part].long() << 40 | part
        assert bool((pairs[:-1] < pairs[1:]).all())


def test_the_longest_row_with_32_bit_status_words(place, torch):
    x = torch.zeros(2**30, dtype=torch.uint8, device="cuda")
    x[-1] = 1  # Its tile learns of all the zeros but that tile's own.
    indices = dpsort.argsort(x, descending=True, index_dtype="int32")
    assert torch.equal(indices.roll(-1), torch.arange(2**30, dtype=torch.int32, device="cuda"))


@pytest.mark.parametrize("length", [2**27 + 3, 2**30])
def test_long_partitions(place, torch, length):
    """With sampled counts, and with three rounds at the limit of 32-bit status words."""
    x = torch.empty(length, device="cuda").normal_()
    x[:: 2**10] = 1.5
    indices = dpsort.argsort(x, index_dtype="int32", method="partition")
    before = checksums(x.view(torch.int32))
    for start in range(0, length, CHUNK):
        part = indices[start : start + CHUNK + 1]
        keys = x[part]
        assert bool(((keys[:-1] < keys[1:]) | (keys[:-1] == keys[1:]) & (part[:-1] < part[1:])).all())
    dpsort.sort(x, out=x, method="partition")
    assert bool((x[:-1] <= x[1:]).all())
    assert checksums(x.view(torch.int32)) == before


@pytest.mark.parametrize("columns", [4099, 70_001])
def test_rows_times_columns_past_2_to_the_32(place, torch, columns):
    x = torch.empty(2**32 // columns + 2, columns, dtype=torch.uint8, device="cuda").random_(0, 256)
    result = dpsort.sort(x)
    assert bool((result[:, :-1] <= result[:, 1:]).all())
    assert torch.equal(result[-3:], x[-3:].sort().values)
    assert checksums(result.view(-1)) == checksums(x.view(-1))
