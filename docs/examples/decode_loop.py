"""A decode loop for sparse attention: each step's result is the next step's hint.

It uses NumPy arrays so that it runs anywhere. With PyTorch, CuPy or dpnp arrays the calls are the same, and nothing
leaves the device.
"""

import numpy as np

import dpsort

BATCH, COLUMNS, K = 4, 32_768, 2048

random = np.random.default_rng(0)
logits = random.standard_normal((BATCH, COLUMNS), np.float32)
seq_lens = np.array([20_000, 9000, 31_000, 1500], np.int32)
selected = np.full((BATCH, K), -1, np.int32)  # No hint yet.

dpsort.warmup(dpsort.attention.decode_top_k, logits, seq_lens, K, previous=selected, out=selected)

for step in range(8):
    # One more token, and scores that have drifted a little.
    seq_lens += 1
    logits = 0.95 * logits + 0.3 * random.standard_normal(logits.shape, np.float32)

    dpsort.attention.decode_top_k(logits, seq_lens, K, previous=selected, out=selected)

    expected = [np.argsort(-row[:length], stable=True)[:K] for row, length in zip(logits, seq_lens, strict=True)]
    exact = all(set(found) - {-1} == set(best) for found, best in zip(selected, expected, strict=True))
    print(f"step {step}, exact: {exact}")
