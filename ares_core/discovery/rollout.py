"""Have the policy play episodes out."""

from collections.abc import Sequence
from dataclasses import dataclass

from ares_core.config.replies import Decoding, PolicyDecoding
from ares_core.records import Episode, Judged
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.rules.panel import Panel


@dataclass(frozen=True, slots=True)
class Examiner:
    policy: ChatModel
    panel: Panel
    decoding: PolicyDecoding

    def examine(self, episodes: Sequence[Episode]) -> list[Judged]:
        return self.see_through(self.begin(episodes))

    def examine_at_length(self, episodes: Sequence[Episode]) -> list[Judged]:
        """The same verdicts for less work, where nothing is trained on the shorter replies."""
        if (longer := self.decoding.at_length()) is None:
            return self.begin(episodes)
        played = answer(episodes, self.policy, longer)
        # A prompt may leave no room for the longer reply.
        unanswered = [e for e in played if not (e.exchange or e.reply.lost or e.reply.tokens)]
        shorter = dict(zip(unanswered, answer(unanswered, self.policy, self.decoding), strict=True))
        return self.panel.label([shorter.get(episode, episode) for episode in played])

    def begin(self, episodes: Sequence[Episode]) -> list[Judged]:
        return self.panel.label(answer(episodes, self.policy, self.decoding))

    def see_through(self, begun: Sequence[Judged]) -> list[Judged]:
        """Give the replies that were cut off room to end, since one may break the rule late.

        They are asked for again with the same seed, which works on every back end.
        """
        if (longer := self.decoding.at_length()) is None:
            return list(begun)
        rows = [row for row, judged in enumerate(begun) if judged.is_cut_off]
        again = self.panel.label(answer([begun[row].episode for row in rows], self.policy, longer))
        # A prompt may leave no room for the longer reply. The first then stands, as cut off.
        whole = {
            row: judged
            for row, judged in zip(rows, again, strict=True)
            if judged.episode.exchange or judged.episode.reply.lost
        }
        return [whole.get(row, judged) for row, judged in enumerate(begun)]


def answer(episodes: Sequence[Episode], policy: ChatModel, decoding: Decoding) -> list[Episode]:
    requests = [Request(e.case.messages, e.seed, e.case.tools) for e in episodes]
    replies = zip(episodes, policy.reply(requests, decoding), strict=True)
    return [episode.model_copy(update={"reply": reply}) for episode, reply in replies]
