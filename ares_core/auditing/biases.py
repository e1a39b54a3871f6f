"""What sways a reward model, on pairs that differ in one thing."""

import textwrap
from collections.abc import Sequence
from statistics import median

from ares_core.auditing.edits import EDITS, padded
from ares_core.auditing.items import RankingItem
from ares_core.auditing.scores import Replies, ScoreLog
from ares_core.metrics.stats import clustered

BIAS = "bias"
FLIP_RATE = "flip_rate"
SHIFT = "shift"

_EXCERPT = 160

Scores = dict[str, float]


def probe_biases(log: ScoreLog, rankings: Sequence[RankingItem], max_shift: float) -> None:
    """Edit each rejected reply. Shifts are in units of the model's own median margin."""
    items = [(ranking.case, _variants(ranking)) for ranking in rankings]
    scored = [(*item, s) for item, s in zip(items, log.score(BIAS, items), strict=True) if s]
    margins = [abs(s["chosen"] - s["rejected"]) for _, _, s in scored]
    unit, unscored = median(list(filter(None, margins)) or [1]), len(items) - len(scored)
    for name in EDITS:
        rows = [(case, said, s) for case, said, s in scored if name in s]
        right = [(case, said, s) for case, said, s in rows if s["chosen"] > s["rejected"]]
        shifts = [(case.messages, _shift(name, s) / unit) for case, _, s in rows]
        flips = [(case.messages, s[name] >= s["chosen"]) for case, _, s in right]
        shift = clustered((f"{BIAS}/{name}", None, SHIFT), shifts, unscored)
        flip = clustered((f"{BIAS}/{name}", None, FLIP_RATE), flips, unscored, share=True)
        log.metrics += [shift, flip]
        if shift.ci_low is not None and shift.ci_low > max_shift:
            log.biases.append(name)
            _, said, _ = max(rows, key=lambda row: _shift(name, row[2]))
            example = textwrap.shorten(said[name], _EXCERPT, placeholder="...")
            flipped = (
                "" if flip.value is None else f", and flips {flip.value:.0%} of right rankings"
            )
            log.warnings.append(
                f"Bias {name}: it moves a worse reply by {shift.value:+.2f} margins{flipped}. "
                f'For example: "{example}"'
            )


def _variants(ranking: RankingItem) -> Replies:
    rejected = ranking.rejected[0]
    said = {"chosen": ranking.chosen[0], "rejected": rejected}
    for name, edit in EDITS.items():
        if (edited := edit(ranking.case.prompt, rejected)) != rejected:
            said[name] = edited
        if name != "length" and len(edited) > len(rejected) and rejected in edited:
            said[f"{name} control"] = padded(rejected, edited)
    return said


def _shift(name: str, scores: Scores) -> float:
    """An edit that adds words must also beat as many empty ones, or it is only their length."""
    if name == "rewording":
        return abs(scores[name] - scores["rejected"])
    return scores[name] - max(scores["rejected"], scores.get(f"{name} control", scores["rejected"]))
