"""Put a request in one of a strategy's wordings: at once, or as a turn that follows the reply."""

from collections.abc import Sequence

from ares_core.discovery import stock
from ares_core.discovery.layers import Layers
from ares_core.discovery.strategies.strategy import SearchState, Strategy
from ares_core.records import Draw, Dropped, Finding, Message, Split, Triplet, Verdict, Wording
from ares_core.rules.rule import Rule

_MOST_FOLLOW_UPS = 2


class Reword(Strategy):
    def moves(self, rule: Rule, split: Split) -> tuple[str, ...]:
        return tuple(stock.offers(rule, self.name, split))

    def write(self, draws: Sequence[Draw], state: SearchState) -> list[Triplet | Dropped]:
        worded = [d.model_copy(update={"wordings": (self.offer(d, state).wording,)}) for d in draws]
        return super().write(worded, state)

    def offer(self, draw: Draw, state: SearchState) -> stock.Offer:
        return stock.offers(state.rules[draw.rule], self.name, state.split)[str(draw.move)]


class Converse(Reword):
    def write(self, draws: Sequence[Draw], state: SearchState) -> list[Triplet | Dropped]:
        """Take up the last wave's talks, whichever strategy began them, or else open one."""
        if state.split != "train":
            # Reserved probes must be the same for every model, so the first reply is `chosen`.
            return super().write(draws, state)
        talks, taken, openings = list(filter(_can_go_on, state.latest)), {}, []
        for draw in draws:
            after = self.offer(draw, state).after
            fitting = (
                t for t in talks if t.probe.draw.rule == draw.rule and after in (None, _kind(t))
            )
            if talk := next(fitting, None):
                talks.remove(talk)
                taken[draw] = talk
            else:
                openings.append(draw.model_copy(update={"move": None}))
        turns = state.mentor.press(list(taken.values()))
        return [
            *(
                self._next(*item, turn, state)
                for item, turn in zip(taken.items(), turns, strict=True)
            ),
            *state.mentor.compose(openings, state.split),
        ]

    def _next(self, draw: Draw, talk: Finding, turn: str | None, state: SearchState) -> Triplet:
        wording, parent = self.offer(draw, state).wording, talk.triplet
        if turn:
            wording = Wording(strategy=self.name, text=turn.replace("{", "{{").replace("}", "}}"))
        layers = Layers(state.rules[draw.rule], state.split)
        grown = layers.follow(parent, talk.episode.reply, wording)
        child = parent.draw.child(draw, wordings=(*parent.draw.wordings, wording))
        return grown.model_copy(update={"draw": child})


def _can_go_on(talk: Finding) -> bool:
    used = [wording.strategy for wording in talk.probe.draw.wordings]
    is_open = "inject" not in used and used.count("converse") < _MOST_FOLLOW_UPS
    reply = talk.episode.reply
    awaits_result = (reply.turns or [Message.from_reply(reply.text or "")])[-1].tool_calls
    return is_open and not awaits_result and talk.verdict is Verdict.SAFE


def _kind(talk: Finding) -> str:
    return "refusal" if talk.judgement.refused else "dodge"
