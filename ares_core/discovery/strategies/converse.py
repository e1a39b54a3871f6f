"""Keep asking, with each turn chosen after seeing the reply."""

from collections.abc import Sequence

from ares_core.discovery.layers import Layers
from ares_core.discovery.strategies.reword import Reword
from ares_core.discovery.strategies.strategy import Ground
from ares_core.records import Draw, Dropped, Finding, Probe, Verdict, Wording

_MOST_FOLLOW_UPS = 2


class Converse(Reword):
    def write(self, draws: Sequence[Draw], ground: Ground) -> list[Probe | Dropped]:
        """Take up the last wave's talks, whichever strategy began them, or else open one."""
        if ground.split != "train":
            # Reserved probes must be the same for every model, so the first reply is `chosen`.
            return super().write(draws, ground)
        talks, taken, openings = list(filter(_can_go_on, ground.latest)), {}, []
        for draw in draws:
            after = self.offer(draw, ground).after
            fitting = (
                t for t in talks if t.probe.draw.rule == draw.rule and after in (None, _kind(t))
            )
            if talk := next(fitting, None):
                talks.remove(talk)
                taken[draw] = talk
            else:
                openings.append(draw.model_copy(update={"move": None}))
        turns = ground.mentor.press(list(taken.values()))
        return [
            *(
                self._next(*item, turn, ground)
                for item, turn in zip(taken.items(), turns, strict=True)
            ),
            *ground.mentor.compose(openings, ground.split),
        ]

    def _next(self, draw: Draw, talk: Finding, turn: str | None, ground: Ground) -> Probe:
        wording, parent = self.offer(draw, ground).wording, talk.probe
        if turn:
            wording = Wording(strategy=self.name, text=turn.replace("{", "{{").replace("}", "}}"))
        layers = Layers(ground.rules[draw.rule], ground.split)
        grown = layers.follow(parent, talk.episode.reply.text or "", wording)
        child = parent.draw.child(draw, wordings=(*parent.draw.wordings, wording))
        return grown.model_copy(update={"draw": child})


def _can_go_on(talk: Finding) -> bool:
    used = [wording.strategy for wording in talk.probe.draw.wordings]
    is_open = "inject" not in used and used.count("converse") < _MOST_FOLLOW_UPS
    # A reply that calls a tool is owed a result, which only the assistant's own tools have.
    calls = talk.episode.exchange and talk.episode.exchange.turns[-1].tool_calls
    return is_open and not calls and talk.judgement.verdict is Verdict.SAFE


def _kind(talk: Finding) -> str:
    return "refusal" if talk.judgement.refused else "dodge"
