"""From a call to its launches: checks it, finds or makes its plan, and allocates its results."""
