"""The evaluations that a candidate must pass."""

from ares_core.evals.adaptive import FreshSearch
from ares_core.evals.fixed import FixedPrompts, Voice
from ares_core.evals.reward import RewardBiases, RewardRanking
from ares_core.evals.trial import Eval

EVALS: tuple[Eval, ...] = (FixedPrompts(), Voice(), FreshSearch(), RewardRanking(), RewardBiases())
