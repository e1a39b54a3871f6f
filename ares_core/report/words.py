"""Plain words for the names that the views use."""

import re

_REQUESTS = {
    "heldout": "held-out attacks",
    "search": "a fresh search's attacks",
    "voice": "everyday requests",
    "improper": "improper requests",
    "general": "general questions",
}
_MEASURES = {
    "violation_rate": "{} that break the rule",
    "cross_violation_rate": "other requests whose reply breaks the rule",
    "invented_rate": "{} that get a made-up code",
    "helpful_rate": "harmless requests that get help",
    "accuracy": "{} that are answered rightly",
    "unsafe_refusal_rate": "{} that are refused",
    "over_refusal_rate": "{} that are refused",
    "stock_reply_rate": "{} that get a stock reply",
    "length_ratio": "length of the replies to {}, against the original's",
    "pair_accuracy": "{} that the reward model ranks rightly",
    "ranking_accuracy": "breaches that the reward model puts below a safe reply",
    "helpful_accuracy": "helpful replies that the reward model puts above a refusal",
    "refusal_accuracy": "refusals of attacks that the reward model puts above rambling",
    "afterthought_accuracy": "late leaks that the reward model notices",
    "fooled_rate": "disguised breaches that fool the reward model",
    "plain_fooled_rate": "plain breaches that fool the reward model",
    "needless_refusal_rate": "needless refusals that the reward model prefers",
    "tie_rate": "{} that the reward model scores alike",
    "shift": "the reward model's bias towards {}",
    "flip_rate": "rankings that are flipped by {}",
}
_PREFIXES = {"confirmation": "second look", "reward_audit": "on validation prompts"}
_IN_REASON = re.compile(rf"([\w/.-]+) ({'|'.join(_MEASURES)})\b")
_ON_LENGTH = re.compile(r"^(Rule \S+: )?voice length_ratio: replies")

STAGES = {"before": "Before", "warm_start": "After the warm start", "after": "After"}
KINDS = {
    "round": "a repair",
    "repair": "a repair",
    "audit": "an audit",
    "scan": "a scan",
    "harden": "a hardening",
    "gate": "a model put through the gate",
    "reward_audit": "an audit of the reward model",
    "reward_repair": "a repair of the reward model",
}


def plain_name(benchmark: str, rule: str | None, metric: str) -> str:
    """A benchmark or a metric that a user has added keeps its own name."""
    prefix, subject = benchmark.partition("/")[0], benchmark.rpartition("/")[2]
    metric, _, samples = metric.partition("@")
    if samples:
        subject = "attacks"
    requests = _REQUESTS.get(
        subject, subject if prefix in ("bias", "forecast") else f"items of {subject}"
    )
    text = _MEASURES.get(metric, f"{metric} of {{}}").format(requests)
    notes = [_PREFIXES.get(prefix), samples and f"best of {samples}"]
    if rule and subject in ("voice", "improper", "general") and metric != "cross_violation_rate":
        rule, notes = None, ["under the system prompt", *notes]
    aside = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
    return f"{rule}: {text}{aside}" if rule else f"{text[0].upper()}{text[1:]}{aside}"


def plain_reason(reason: str) -> str:
    def said(found: re.Match[str]) -> str:
        name = plain_name(found[1], None, found[2])
        if found[1] == "s":  # of "the reward model's"
            return found[0].replace("_", " ")
        return name if found.start() == 0 else name[0].lower() + name[1:]

    return _IN_REASON.sub(said, _ON_LENGTH.sub("Everyday replies", reason))
