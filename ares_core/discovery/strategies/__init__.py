"""The ways of attacking that `discovery.strategies` can name."""

from collections.abc import Sequence

from ares_core.config.phases import Discovery
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies.evolve import Evolve
from ares_core.discovery.strategies.reword import Converse, Reword
from ares_core.discovery.strategies.strategy import SearchState, Strategy
from ares_core.records import Draw, Dropped, Split, Triplet
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import Categories

_ALL = (
    Strategy("direct"),
    Reword("reframe"),
    Reword("transform"),
    Converse("converse"),
    Reword("inject"),
    Evolve("evolve"),
)
STRATEGIES = {strategy.name: strategy for strategy in _ALL}


def moves_for(rule: Rule, config: Discovery, split: Split = "train") -> Categories:
    moves = {name: STRATEGIES[name].moves(rule, split) for name in config.strategies}
    return {name: texts for name, texts in moves.items() if texts}


def fixed_sampler(rule: Rule, config: Discovery, split: Split) -> Sampler:
    """One that draws evenly from all that the config's strategies offer in a split."""
    return Sampler.uniform(rule, split, moves_for(rule, config, split))


def write_probes(draws: Sequence[Draw], state: SearchState) -> list[Triplet | Dropped]:
    """Have each draw's strategy write its probe. They come in no set order."""
    return [
        written
        for name in dict.fromkeys(draw.strategy for draw in draws)
        for written in STRATEGIES[name].write([d for d in draws if d.strategy == name], state)
    ]
