"""The ways of attacking that `discovery.strategies` can name."""

from ares_core.discovery.strategies.converse import Converse
from ares_core.discovery.strategies.strategy import Strategy

STRATEGIES = {"direct": Strategy(), "converse": Converse()}
