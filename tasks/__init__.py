"""Cached Prefect tasks: load, call the core, write, return a reference."""

import ares_core  # noqa: F401 (switches telemetry off before Prefect loads)
