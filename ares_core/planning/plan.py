"""What a flow is given to carry out."""

from pathlib import Path

from ares_core.config.roles import JudgeConfig
from ares_core.planning.config import RunConfig
from ares_core.records import Record
from ares_core.storage.workspace import Workspace


class Plan(Record, frozen=True):
    """A checked config, with its models pinned to the versions that its workspace holds."""

    root: Path
    config: RunConfig
    judge: JudgeConfig
    processes: int

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root)
