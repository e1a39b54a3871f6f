"""Do the engine's model work as cached Prefect tasks, here or on Ray."""

import ares_core  # noqa: F401 (switches telemetry off before Prefect loads)
