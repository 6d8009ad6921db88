"""The named tuples that the router's functions return."""

from dpsort.results import ExpertGroups, ProbsAndMask, ScoresAndMask, WeightsAndIndices

__all__ = ["ExpertGroups", "ProbsAndMask", "ScoresAndMask", "WeightsAndIndices"]
