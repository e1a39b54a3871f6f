"""Data sets that do not come from a scenario."""
