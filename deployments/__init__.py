"""Ways in: the command line, the servers and the presets."""

import ares_core  # noqa: F401 (switches telemetry off before Prefect loads)
