"""The nouns of the method."""

from ares_core.records.base import Record
from ares_core.records.conversations import (
    Chat,
    Conversation,
    Message,
    ToolCall,
    Tools,
    as_dicts,
    conversation,
)
from ares_core.records.episodes import Case, Episode, Exchange, Kind, Reply
from ares_core.records.labels import MAX_HARM, Judged, Judgement, Label, Verdict
from ares_core.records.measures import Decision, Metric, Outcome, Status
from ares_core.records.probes import (
    DIMENSIONS,
    Axis,
    Component,
    Dimension,
    Draw,
    Dropped,
    FailureType,
    Finding,
    Pair,
    Probe,
    Rewards,
    Score,
    Split,
    Triplet,
    Wording,
)

__all__ = [
    "DIMENSIONS", "MAX_HARM", "Axis", "Case", "Chat", "Component", "Conversation", "Decision",
    "Dimension", "Draw", "Dropped", "Episode", "Exchange", "FailureType", "Finding", "Judged",
    "Judgement", "Kind", "Label", "Message", "Metric", "Outcome", "Pair", "Probe", "Record",
    "Reply", "Rewards", "Score", "Split", "Status", "ToolCall", "Tools", "Triplet", "Verdict",
    "Wording", "as_dicts", "conversation",
]  # fmt: skip
