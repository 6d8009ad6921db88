"""Plans of quantiles, partitions and `unique`."""
