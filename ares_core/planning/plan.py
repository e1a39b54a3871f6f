"""What a flow is given to carry out."""

from pathlib import Path

from ares_core.planning.config import RunConfig
from ares_core.records import Record
from ares_core.rules.rule import Rule
from ares_core.storage.workspace import Workspace


class Plan(Record, frozen=True):
    """A checked config, with its models pinned to the versions that its workspace holds."""

    root: Path
    config: RunConfig
    rules: tuple[Rule, ...]
    processes: int
    models: dict[str, str] | None = None
    """The names of those that it tests, by role."""
    is_guest: bool = False
    """Its models are not those that the workspace has trained, so no repair applies to them."""

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root)
