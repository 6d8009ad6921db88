"""Runs a kernel with some of its source changed, to see which inputs need a step, or which way they take."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from dpsort.backends.source import DEVICE_CODE
from dpsort.engine.calls import forget
from dpsort.plans.builder import PlanBuilder


@contextmanager
def altered(folder, edits):
    """`edits` maps headers to their {old: new} texts. It has the kernel's own, and any that those include directly."""
    copies = {header: folder / header.replace("/", "_") for header in edits}
    for header, changes in edits.items():
        source = (DEVICE_CODE / header).read_text()
        assert [old for old in changes if source.count(old) != 1] == []
        for old, new in (changes | {f'"{each}"': f'"{copy}"' for each, copy in copies.items()}).items():
            source = source.replace(old, new)
        copies[header].write_text(source)

    def launch(builder, kernel, *others, real=PlanBuilder.launch, **arguments):
        real(builder, replace(kernel, header=str(copies.get(kernel.header, kernel.header))), *others, **arguments)

    forget()
    try:
        with mock.patch.object(PlanBuilder, "launch", launch):
            yield
    finally:
        forget()
