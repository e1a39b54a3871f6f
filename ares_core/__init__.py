"""The method: find where a policy and its reward model fail, repair both, and measure."""

from ares_core.system.environment import switch_off_telemetry

# The one import side effect: it has to come before any of these libraries is imported.
switch_off_telemetry()
