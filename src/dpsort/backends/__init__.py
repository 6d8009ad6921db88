"""Each backend compiles, caches and launches. None imports its runtime until a call needs it."""
