"""Plans of the mixture-of-experts router."""
