"""Keep what one round hands to the next."""

import json

from ares_core.discovery.bank import Memory
from ares_core.records.errors import InputError
from ares_core.secrecy.sealing import sealed, unsealed
from ares_core.storage import format1
from ares_core.storage.files import Backed
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

_KEPT = 2


def recall(workspace: Workspace, before: int) -> Memory:
    """Only earlier rounds count, so a resumed round starts as it did the first time."""

    def parse(data: bytes) -> Memory:
        stored = unsealed(json.loads(data))
        if "sampler" in stored:
            stored = format1.memory(stored, workspace.identity().first_rule)
        return Memory.model_validate(stored)

    for number in reversed([n for n in _numbers(workspace) if n < before]):
        file = _file(workspace, number)
        try:
            return file.read(parse)
        except InputError:
            progress.note(
                f"{file.path} is damaged, so the sampler and the bank go back to how they were "
                "before that round. To avoid that, stop and restore it from a backup."
            )
    return Memory()


def remember(workspace: Workspace, number: int, memory: Memory) -> None:
    _file(workspace, number).write(json.dumps(sealed(memory.model_dump(mode="json"))))
    for old in _numbers(workspace)[:-_KEPT]:
        _file(workspace, old).remove()


def _numbers(workspace: Workspace) -> list[int]:
    return sorted(int(path.stem) for path in workspace.root.glob("memory/[0-9]*.json"))


def _file(workspace: Workspace, number: int) -> Backed:
    return Backed(workspace.root, f"memory/{number:05}.json")
