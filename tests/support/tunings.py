"""The tunings that tests force. Their capacities are so small that a few thousand keys take every way through a kernel.

Each new tile, or key type on a tile, costs seconds of compiling for the CPU, so a test takes one of these and a type
that others already use with it. It may vary what is no template parameter, such as `patience` or `passes`.
"""

from dataclasses import replace

from dpsort.plans.tuning import select, sort, statistics
from dpsort.plans.tuning.esimd import EsimdTuning
from dpsort.plans.tuning.partition import Costs, PartitionTuning
from dpsort.plans.tuning.select import RowTile
from dpsort.plans.tuning.sort import TileShape

# Sorts. On the GPU tiles, onesweep takes uint32 keys, partitions uint64, and runs and segments float32.
SMALL_SERIAL = replace(
    sort.TABLE["cpu"],
    sweep_tiles={24: TileShape(1, 512)},
    on_chip_tiles=(TileShape(1, 384), TileShape(1, 768)),  # One kernel serves both size classes.
)
SMALL_GPU = replace(
    sort.TABLE["hopper"],
    sweep_tiles={24: TileShape(256, 2)},
    on_chip_tiles=(TileShape(64, 12),),
    piece_tile=TileShape(32, 12),
    merge_ways=4,
    scatter_tiles={24: TileShape(256, 4)},
    least_share=256,
    summed_shares=5,
    most_reduced_keys=0,
    most_merged_keys=0,
    histogram_threads=256,
    has_epilogues=False,
    histogram_bytes=8 << 10,
    tile_order="ticket",
)
TWO_CLASS_GPU = replace(SMALL_GPU, on_chip_tiles=(TileShape(32, 12), *SMALL_GPU.on_chip_tiles))
"""Its shorter runs take one sub-group."""
EPILOGUE_GPU = replace(
    SMALL_GPU,
    has_epilogues=True,
    sweep_tiles={24: TileShape(320, 2)},
    on_chip_tiles=(TileShape(288, 12),),
    histogram_threads=320,
)
LONG_RUN_GPU = replace(SMALL_GPU, on_chip_tiles=(TileShape(96, 28),))
WIDE_RUN_GPU = replace(SMALL_GPU, on_chip_tiles=(TileShape(256, 20),))
SMALL_ESIMD = EsimdTuning(sweep_items={16: 32}, on_chip_items=0, histogram_bytes=8 << 10)

SMALL_PARTITION = PartitionTuning(
    100,
    TileShape(256, 9),
    keys_per_sample=4,
    salts_samples=False,
    counting_threads=256,
    least_tile=256,
    least_keys_per_oversized=0,
    long_from=0,
)
EAGER_PARTITION = replace(SMALL_PARTITION, costs=Costs(0.0, 0.0, 0.0))
"""It splits whatever has two different keys."""
SAMPLED_PARTITION = replace(EAGER_PARTITION, passes=(2,), counted_samples=4096, least_stride_bytes=8)
"""Its first pass counts only a sample."""
SHORT_PARTITION = replace(SMALL_PARTITION, long_from=1 << 30)
"""One launch sorts its buckets, and it turns to onesweep only for those that are oversized."""
WIDE_PARTITION = replace(SHORT_PARTITION, wide_tiles={16: TileShape(512, 2)}, wide_sample=TileShape(512, 9))

# Selections, of float32 keys.
SMALL_SELECT = replace(
    select.TABLE["sycl-gpu"],
    row_tiles=(RowTile(256, 1280),),
    grid_tile=TileShape(64, 16, 2),
    salts_samples=False,
    cluster_shares={4: 1.0},
    serial_capacity=8192,
    split_min_bytes=1 << 30,
)
"""It sorts up to 512 winners on chip. "team" takes a cluster of four blocks, which in SYCL share a work-group."""
NO_CLUSTERS = {"cluster_shares": {1: 1.0}}
PREFILTERS = NO_CLUSTERS | {
    "prefilters_per_unit": 64,
    "most_prefilters": 4,
    "prefiltered_bytes": 0,
    "prefilter_min_bytes": 0,
}
NEVER_COUNTING = {"counted_bytes": 0}
"""A split row's first round filters it, as that of a very long one does."""
SERIAL_GRID = {"grid_tile": TileShape(1, 1024, 4)}

SMALL_STATISTICS = replace(
    statistics.TABLE["sycl-gpu"],
    least_searched_row=2000,
    unique_threads=64,
    unique_groups_per_unit=3,
    counting_threads=64,
    least_counted_part=1000,
    search_tile=TileShape(64, 4, 1),
    tree_top_bytes=512,
    least_tree_queries=0,
    most_tree_keys_per_query=1000,
)


def has_clusters(place):
    """Whether it can launch those of a forced tuning. In SYCL a cluster is an ordinary work-group."""
    return place.backend != "cuda" or max(select.TABLE[place.family].cluster_shares) > 1
