"""Tuning tables: one module per kernel family, one row per device family."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from dpsort.plans.facts import DeviceFacts

Row = TypeVar("Row")

forced_rows: ContextVar[tuple[object, ...]] = ContextVar("dpsort_forced_tuning", default=())


@contextmanager
def forced(*rows: object) -> Iterator[None]:
    """Uses these rows in place of the device's own, so that tests and benchmarks can run any tuning anywhere."""
    token = forced_rows.set((*rows, *forced_rows.get()))
    try:
        yield
    finally:
        forced_rows.reset(token)


def row_for(table: Mapping[str, Row], facts: DeviceFacts) -> Row:
    own = table[facts.family]
    return next((row for row in forced_rows.get() if isinstance(row, type(own))), own)
