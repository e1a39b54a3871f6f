"""Settings, as validated data."""
