"""Turn replies into rates with intervals, and rates into decisions."""
