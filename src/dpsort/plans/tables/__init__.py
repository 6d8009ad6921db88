"""Plans of the searches, ranks and groups, and of keys that have several columns."""
