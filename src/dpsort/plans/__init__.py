"""Pure Python, with no device at hand: (problem, device facts) -> launches and scratch."""
