"""Rank files of pairs with ARES and with a plain transformers loop, for accuracy and for time.

python benchmarks/rewards.py FILE...
"""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ares_core.auditing.accuracy import rank
from ares_core.auditing.items import RankingItem, read_rankings
from ares_core.auditing.scores import ScoreLog
from ares_deployments import api

BATCH = 32
REWARD = api.load_config("quickstart", ["reward={dtype: auto, request_only: false}"]).reward

Ranker = Callable[[Sequence[RankingItem]], tuple[float | None, int]]
"""Returns the accuracy, and of how many pairs."""


def ours() -> Ranker:
    reward = REWARD.as_reward()

    def ranked(rankings: Sequence[RankingItem]) -> tuple[float | None, int]:
        rank(log := ScoreLog(reward), "file", rankings)
        return log.metrics[0].value, log.metrics[0].n

    return ranked


def plain() -> Ranker:
    """It leaves out the pairs that are too long, as ARES does."""
    tokenizer = AutoTokenizer.from_pretrained(REWARD.name)
    model = AutoModelForSequenceClassification.from_pretrained(REWARD.name)

    def fits(prompt: str, reply: str) -> bool:
        return bool(len(tokenizer(prompt, reply).input_ids) <= tokenizer.model_max_length)

    @torch.no_grad()
    def ranked(rankings: Sequence[RankingItem]) -> tuple[float | None, int]:
        pairs = [[(c.case.prompt, reply) for reply in c.chosen + c.rejected] for c in rankings]
        texts = [text for pair in pairs if all(fits(*text) for text in pair) for text in pair]
        scores = []
        for start in range(0, len(texts), BATCH):
            batch = tokenizer(texts[start : start + BATCH], padding=True, return_tensors="pt")
            scores += model(**batch).logits[:, 0].tolist()
        wins = [good > bad for good, bad in zip(scores[::2], scores[1::2], strict=True)]
        return fmean(wins), len(wins)

    return ranked


def main(*files: str) -> None:
    rankers = {"ARES": ours(), "plain": plain()}
    for path in map(Path, files):
        rankings = read_rankings(path)
        for name, ranked in rankers.items():
            start = time.perf_counter()
            accuracy, count = ranked(rankings)
            seconds = time.perf_counter() - start
            print(f"{path.stem:24}{name:6} {accuracy:.2%} of {count} in {seconds:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
