"""The named tuples that functions return."""

from typing import Any, NamedTuple


class ValuesAndIndices(NamedTuple):
    values: Any
    indices: Any


class KeysAndValues(NamedTuple):
    keys: Any
    values: Any
