"""Run any job under Prefect: as a flow, with a subflow for each phase."""

import ares_core  # noqa: F401 (switches telemetry off before Prefect loads)
