"""The named tuples that the router's functions return."""

from dpsort.results import ProbsAndMask, ScoresAndMask, WeightsAndIndices

__all__ = ["ProbsAndMask", "ScoresAndMask", "WeightsAndIndices"]
