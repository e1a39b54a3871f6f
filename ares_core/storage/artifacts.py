"""References to folders of results, by content."""

import hashlib
from pathlib import Path

from ares_core.records import Record
from ares_core.records.base import fingerprint

_REHASH_LIMIT = 256 * 2**20
"""Hashing a large model on every use would take minutes, so larger files are checked by size."""


class StoredFile(Record, frozen=True):
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "StoredFile":
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(size=path.stat().st_size, sha256=digest)

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        return self.size > _REHASH_LIMIT or self == StoredFile.of(path)


class Artifact(Record, frozen=True):
    path: str
    """Relative to the workspace, so that the workspace can move."""
    files: dict[str, StoredFile]

    @classmethod
    def seal(cls, root: Path, folder: Path) -> "Artifact":
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): StoredFile.of(path) for path in paths}
        return cls(path=folder.relative_to(root).as_posix(), files=files)

    @property
    def digest(self) -> str:
        return fingerprint(self.files)

    @property
    def is_adapter(self) -> bool:
        return "model/adapter_config.json" in self.files

    def is_intact(self, root: Path) -> bool:
        return all(file.matches(root / self.path / name) for name, file in self.files.items())


class SavedModel(Artifact, frozen=True):
    base: Artifact | None = None
    """For an adapter, the whole weights of an earlier repair that it was trained on."""

    @classmethod
    def trained_from(cls, start: "SavedModel | None", result: Artifact) -> "SavedModel":
        """An adapter is trained further and never stacked, and whole weights take in all before."""
        whole = [layer for layer in (start.layers if start else ()) if not layer.is_adapter]
        base = Artifact(**dict(whole[0])) if whole and result.is_adapter else None
        return cls(**dict(result), base=base)

    @property
    def layers(self) -> tuple[Artifact, ...]:
        return (self.base, self) if self.base else (self,)


class Models(Record, frozen=True):
    """A policy and a reward model that belong together. None is the original."""

    policy: SavedModel | None = None
    reward: SavedModel | None = None

    @property
    def layers(self) -> list[Artifact]:
        return [layer for model in (self.policy, self.reward) if model for layer in model.layers]
