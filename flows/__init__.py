"""Prefect flows: one per phase, and the round that joins them."""

import ares_core  # noqa: F401 (switches telemetry off before Prefect loads)
