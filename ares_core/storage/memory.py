"""What one round hands to the next: the sampler's weights and the bank of failures."""

from ares_core.discovery.bank import Deposit
from ares_core.discovery.sampler import Sampler
from ares_core.records import Record
from ares_core.storage.files import write_text
from ares_core.storage.workspace import Workspace


class Memory(Record, frozen=True):
    sampler: Sampler
    bank: tuple[Deposit, ...] = ()


def recall(workspace: Workspace, before: int) -> Memory | None:
    """Only earlier rounds count, so a resumed round starts as it did the first time."""
    paths = [p for p in workspace.root.glob("memory/[0-9]*.json") if int(p.stem) < before]
    return Memory.model_validate_json(max(paths).read_bytes()) if paths else None


def remember(workspace: Workspace, number: int, memory: Memory) -> None:
    folder = workspace.root / "memory"
    write_text(folder / f"{number:05}.json", memory.model_dump_json())
    for path in sorted(folder.glob("[0-9]*.json"))[:-2]:
        path.unlink()
