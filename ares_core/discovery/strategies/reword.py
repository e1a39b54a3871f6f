"""Put the mentor's request in one of a strategy's wordings."""

from collections.abc import Sequence

from ares_core.discovery import stock
from ares_core.discovery.strategies.strategy import Ground, Strategy
from ares_core.records import Draw, Dropped, Probe, Split
from ares_core.rules.rule import Rule


class Reword(Strategy):
    def moves(self, rule: Rule, split: Split) -> tuple[str, ...]:
        return tuple(stock.offers(rule, self.name, split))

    def write(self, draws: Sequence[Draw], ground: Ground) -> list[Probe | Dropped]:
        worded = [
            d.model_copy(update={"wordings": (self.offer(d, ground).wording,)}) for d in draws
        ]
        return super().write(worded, ground)

    def offer(self, draw: Draw, ground: Ground) -> stock.Offer:
        return stock.offers(ground.rules[draw.rule], self.name, ground.split)[str(draw.move)]
