"""The recipe: which data each trainer gets, and in which order they run."""

from ares_core.recipes.distil import SelfDistillation
from ares_core.recipes.grpo import DrGrpo
from ares_core.recipes.material import Material
from ares_core.recipes.repair import Repair
from ares_core.recipes.reward import CheckReward, RepairReward

RECIPE: tuple[Repair[Material], ...] = (RepairReward(), CheckReward(), SelfDistillation(), DrGrpo())
