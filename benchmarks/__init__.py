"""Times dpsort beside its peers: `python -m benchmarks --help`."""
