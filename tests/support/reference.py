"""The contract's order, from NumPy's comparisons of values. It shares nothing with the kernels' bit tricks."""

import numpy as np


def stable_argsort(x, axis=-1, descending=False, nan="last", bits=None):
    x = np.asarray(x)
    if axis is None or x.ndim == 0:
        return stable_argsort(x.reshape(-1), 0, descending, nan, bits).reshape(x.shape if x.ndim == 0 else -1)
    if x.dtype.kind == "c":
        return np.lexsort(_complex_columns(x, descending, nan), axis=axis)
    nan_class = np.zeros(x.shape, np.int8)
    if x.dtype == np.bool_:
        numbers = (x.view(np.uint8) != 0).astype(np.uint8)
    elif x.dtype.kind in "iu":
        x = x if bits is None else x.view(f"u{x.itemsize}")
        numbers = x if bits is None else x % 2 ** bits[1] if bits[1] < 8 * x.itemsize else x
        numbers = numbers if bits is None else numbers // 2 ** bits[0] if bits[0] < 8 * x.itemsize else numbers * 0
    else:
        with np.errstate(invalid="ignore"):
            numbers = x.astype(np.float64)
        nan_class[np.isnan(numbers)] = -1 if descending and nan == "largest" else 1
        numbers[np.isnan(numbers)] = 0
    if descending:
        numbers = -numbers if numbers.dtype.kind == "f" else ~numbers
    return np.lexsort((numbers, nan_class) if nan_class.any() else (numbers,), axis=axis)


def _complex_columns(x, descending, nan):
    classes = np.isnan(x.imag) + 2 * np.isnan(x.real)
    numbers = [np.where(np.isnan(part), 0, -part if descending else part) for part in (x.imag, x.real)]
    return *numbers, -classes if descending and nan == "largest" else classes


def stable_lexsort(keys, axis=-1, descending=None, nan="last"):
    """`descending` has a flag for each key."""
    order = None
    for key, flag in zip(keys, descending or [False] * len(keys), strict=True):
        step = stable_argsort(key if order is None else take(key, order, axis), axis, flag, nan)
        order = step if order is None else take(order, step, axis)
    return order


def _raw(x):
    """NumPy moves and compares integers many times faster than bytes."""
    return x.view(f"{'u' if x.itemsize in (1, 2, 4, 8) else 'V'}{x.itemsize}")


def take(x, indices, axis=-1):
    """take_along_axis that keeps every bit."""
    x = np.asarray(x)
    raw = _raw(x)
    if axis is None or x.ndim == 0:
        return raw.reshape(-1)[indices.reshape(-1)].reshape(indices.shape).view(x.dtype)
    return np.take_along_axis(raw, indices, axis).view(x.dtype)


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    wrong = np.flatnonzero(_raw(actual) != _raw(expected))
    first = wrong[:8]
    assert wrong.size == 0, f"{wrong.size} differ, from {first}: {actual.flat[first]}, not {expected.flat[first]}"
