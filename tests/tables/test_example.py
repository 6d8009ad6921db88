"""The manual's example of a table, against pandas."""

import runpy

import numpy as np
import pandas as pd
import pytest

from tests.support import docs

pytestmark = pytest.mark.xdist_group("statistics")


@pytest.mark.only("dpnp", "cupy", "torch", "numpy")
def test_groups_and_a_join(place):
    random = np.random.default_rng(0)
    sales = pd.DataFrame(
        {
            "shop": random.integers(0, 60, 20_000),
            "product": np.minimum(random.zipf(1.5, 20_000), 200),
            "amount": random.integers(1, 400, 20_000).astype(np.float32) / 4,
        }
    )
    shops = pd.DataFrame({"shop": random.permutation(70)[:50], "region": random.integers(0, 5, 50)})
    expected = (
        sales.groupby(["shop", "product"])["amount"]
        .agg(median="median", top_three=lambda each: [*each.nlargest(3), -np.inf, -np.inf][:3])
        .reset_index()
        .merge(shops, on="shop")
    )

    summarise = runpy.run_path(str(docs.FOLDER / "examples/table.py"), run_name="__main__")["summarise"]
    found = summarise(*(place.put(table[name].to_numpy(copy=True)) for table in (sales, shops) for name in table))
    assert {name: place.get(column).tolist() for name, column in found.items()} == expected.to_dict("list")
