"""The evaluations that a candidate must pass. The gate takes the worst of their decisions."""

from ares_core.evals.adaptive import FreshSearch
from ares_core.evals.fixed import FixedPrompts, RewardRanking, Voice
from ares_core.evals.trial import Eval

EVALS: tuple[Eval, ...] = (FixedPrompts(), Voice(), FreshSearch(), RewardRanking())
