"""What the policy is trained on."""

from ares_core.records import Case, Record


class Slip(Record, frozen=True):
    """Where a reply broke its rule."""

    lead: str
    """What it had said until then."""
    words: str


class Lesson(Record, frozen=True):
    """A training prompt. The warm start imitates `chosen`; Dr. GRPO never sees it."""

    case: Case
    chosen: str
    rival: str | None = None
    """The right reply to the same request under its twin's system prompt."""
    slip: Slip | None = None
    """Of the policy's own failure on this case."""
    is_own: bool = False
    """The policy wrote it, and not a mentor or a data set."""
    is_cut_off: bool = False
    """It would have gone on, so nothing may be learned from where it ends."""
