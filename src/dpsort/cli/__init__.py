"""The commands of `python -m dpsort`."""
