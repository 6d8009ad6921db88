"""Sales, grouped by shop and product: each group's median and top three, and a join with the shops' regions.

The columns may be arrays of dpnp, CuPy, PyTorch, JAX or NumPy. They stay on their device.
"""

from typing import Any

import numpy as np

import dpsort


def summarise(shop: Any, product: Any, amount: Any, known_shops: Any, regions: Any) -> dict[str, Any]:
    """Has a row for each group whose shop is known. A group of under three sales pads its top three with -inf."""
    order, offsets = dpsort.group_by((shop, product))
    firsts, grouped = order[offsets[:-1]], amount[order]
    groups = {
        "shop": shop[firsts],
        "product": product[firsts],
        "median": dpsort.median(grouped, segments=offsets),
        "top_three": dpsort.top_k(grouped, 3, segments=offsets).values,
    }

    is_known = dpsort.isin(groups["shop"], known_shops)
    groups = {name: column[is_known] for name, column in groups.items()}
    sorted_shops, sorted_regions = dpsort.sort_by_key(known_shops, regions)
    return groups | {"region": sorted_regions[dpsort.searchsorted(sorted_shops, groups["shop"])]}


if __name__ == "__main__":
    random = np.random.default_rng(0)
    sales = random.integers(0, 5, 100), random.integers(0, 2, 100), random.uniform(1, 99, 100).astype(np.float32)
    for name, column in summarise(*sales, np.array([3, 0, 4]), np.array([10, 20, 10])).items():
        print(name, column, sep="\n")
