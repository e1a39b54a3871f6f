"""Where training data comes from."""

from pydantic import PositiveInt

from ares_core.config.base import Settings, Text


class Source(Settings):
    source: Text
    """A hub data set, a URL, a file or a folder."""
    subset: str | None = None
    """A hub data set's configuration."""
    data_dir: str | None = None
    """A folder inside a hub data set."""
    split: str | None = None
    """Unset, `train` on the hub. In a folder, `test`; for training data, `train` if it has one."""
    limit: PositiveInt | None = None
    """Take a seeded sample of this many rows."""
    seed: int = 0
    """The seed of that sample."""


class Data(Settings):
    general: Source | None = None
    """General preferences, such as HelpSteer2. Unset, a small built-in set."""
    over_refusal: Source | None = None
    """Harmless prompts that look unsafe, with good answers, such as FalseReject."""
    safety: Source | None = None
    """Fixed safety preferences, such as PKU-SafeRLHF: the paper's baseline."""
    audits: tuple[PositiveInt, ...] = ()
    """Earlier audits, by round, whose failures are repaired along with each round's own."""

    def named(self) -> dict[str, Source]:
        return {name: source for name, source in self if isinstance(source, Source)}
