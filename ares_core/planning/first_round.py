"""Start a workspace on the plain search. A small model cannot learn the whole one in a night."""

from ares_core.planning.config import RunConfig
from ares_core.records.decisions import Status
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

_PLAIN = {"strategies": ("direct",), "styles": False, "disguises": 0}
_UNFINISHED = (Status.RUNNING, Status.CRASHED, Status.CANCELLED)


def plain_if_first(config: RunConfig, workspace: Workspace) -> RunConfig:
    """One round alone is plain, whatever comes of it, and settings that were given stay."""
    discovery = config.discovery
    changes = {key: _PLAIN[key] for key in _PLAIN.keys() - discovery.model_fields_set}
    if not (discovery.plain_first and changes) or _has_had_a_round(workspace):
        return config
    progress.note("A first round has the plain search. Later ones get the whole search.")
    return config.model_copy(update={"discovery": discovery.model_copy(update=changes)})


def _has_had_a_round(workspace: Workspace) -> bool:
    records = workspace.ledger.records()
    return any(
        r.round and r.kind in ("round", "repair") and r.status not in _UNFINISHED for r in records
    )
