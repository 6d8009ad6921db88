from dataclasses import replace

import pytest

from dpsort.plans.tuning import forced
from dpsort.plans.tuning.short_rows import TABLE

_NO_SHORT_ROWS = replace(TABLE["cpu"], sampling_items=(0, 0))


@pytest.fixture(autouse=True)
def _work_groups_take_short_rows(request):
    """These modules test the kernel for long rows, often on short ones. test_short_rows.py tests the other."""
    with forced(*[_NO_SHORT_ROWS] * request.module.__name__.endswith(("test_draws", "test_filters"))):
        yield
