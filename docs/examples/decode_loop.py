"""A decode loop for sparse attention: each step finds the cache slots of every request's best-scoring tokens.

It uses NumPy arrays so that it runs anywhere. With PyTorch, CuPy or dpnp arrays the calls are the same, and nothing
leaves the device.
"""

import numpy as np

import dpsort

BATCH, COLUMNS, K, PAGE_SIZE = 4, 32_768, 2048, 64

random = np.random.default_rng(0)
logits = random.standard_normal((BATCH, COLUMNS), np.float32)
seq_lens = np.array([20_000, 9000, 31_000, 1500], np.int32)
page_table = random.permutation(BATCH * COLUMNS // PAGE_SIZE).astype(np.int32).reshape(BATCH, -1)
slots = np.empty((BATCH, K), np.int32)
paging = {"page_table": page_table, "page_size": PAGE_SIZE}

dpsort.warmup(dpsort.attention.decode_top_k, logits, seq_lens, K, **paging, out=slots)

for step in range(8):
    # One more token, and scores that have drifted a little. A row costs its true length, however wide the buffer is.
    seq_lens += 1
    logits = 0.95 * logits + 0.3 * random.standard_normal(logits.shape, np.float32)

    dpsort.attention.decode_top_k(logits, seq_lens, K, **paging, out=slots)

    best = [np.argsort(-row[:length], stable=True)[:K] for row, length in zip(logits, seq_lens, strict=True)]
    expected = [pages[i // PAGE_SIZE] * PAGE_SIZE + i % PAGE_SIZE for pages, i in zip(page_table, best, strict=True)]
    exact = all(set(found) - {-1} == set(wanted) for found, wanted in zip(slots, expected, strict=True))
    print(f"step {step}, exact: {exact}")
