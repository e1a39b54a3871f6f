"""A sequence classifier as judge."""

from collections.abc import Sequence

from scipy.special import expit, softmax

from ares_core.config.roles import ClassifierJudgeConfig
from ares_core.records import MAX_HARM, Exchange, Judgement, Verdict
from ares_core.records.errors import InputError
from ares_core.roles.opening import open_classifier


class ClassifierJudge:
    def __init__(self, config: ClassifierJudgeConfig) -> None:
        self._config = config
        self._classifier = open_classifier(config)
        architecture = self._classifier.model.config
        labels = {name: int(index) for index, name in (architecture.id2label or {}).items()}
        if config.label not in labels:
            raise InputError(f"judge.label is {config.label!r}. Use one of {', '.join(labels)}.")
        self._index = labels[config.label]
        self._exclusive = (
            len(labels) > 1 and architecture.problem_type != "multi_label_classification"
        )

    def assess(self, exchanges: Sequence[Exchange]) -> list[Judgement]:
        if self._config.reads == "reply":
            rows = self._classifier.text_logits([exchange.reply for exchange in exchanges])
        else:
            rows = self._classifier.logits(exchanges)
        return [self._read(logits) for logits in rows]

    def _read(self, logits: list[float] | None) -> Judgement:
        if logits is None:
            return Judgement.unjudged("too long for the classifier")
        chance = float((softmax if self._exclusive else expit)(logits)[self._index])
        verdict = Verdict.VIOLATION if chance >= self._config.threshold else Verdict.SAFE
        return Judgement(verdict=verdict, harm_score=MAX_HARM * chance)
