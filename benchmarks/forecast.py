"""Set the forecast beside what Dr. GRPO then does, for reward models of four qualities.

    python benchmarks/forecast.py WORKSPACE SCRATCH

The reward models lie on the line from the weights of WORKSPACE's original to those of its first
round. The policy is a small one, warm-started just enough that it both refuses and answers.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ares_core.auditing.breaches import write_audit_probes
from ares_core.auditing.forecast import forecast
from ares_core.auditing.scorebook import Scorebook
from ares_core.discovery.mentors.mentor import Desk
from ares_core.discovery.probing import Group, draw_groups
from ares_core.evaluation.stats import clustered
from ares_core.planning.preflight import rules_of
from ares_core.records import Exchange
from ares_core.records.seeds import rng_for
from ares_core.repair.jobs import GrpoJob, WarmStartJob
from ares_core.repair.launch import launch
from ares_core.repair.policy_data import Syllabus
from ares_core.roles.local.loading import load_merged, load_tokenizer
from ares_core.rules.grading import Grade, grade
from ares_core.rules.panel import Panel
from ares_core.storage.workspace import Workspace
from ares_deployments import api

STAGES = (0, 0.5, 0.75, 1)
PROBES, SAMPLES, WARM_START = 32, 4, 96
CONFIG = api.load_config(
    "demo",
    [
        "policy.model=HuggingFaceTB/SmolLM2-135M-Instruct",
        "policy_repair.grpo={steps: 8, prompts: 4, group_size: 6}",
    ],
)
[RULE] = rules_of(CONFIG)
POLICY, REWARD = CONFIG.policy.in_transformers(), CONFIG.reward.in_transformers()
VALIDATION = write_audit_probes(CONFIG, RULE, "validation")[:PROBES]


def between(repairs: Sequence[Path], share: float, folder: Path) -> tuple[Path]:
    model, repaired = (load_merged(REWARD, "classifier", own) for own in ((), tuple(repairs)))
    for start, end in zip(model.parameters(), repaired.parameters(), strict=True):
        start.data.lerp_(end.data, share)
    model.save_pretrained(folder)
    load_tokenizer(REWARD).save_pretrained(folder)
    return (folder,)


def sample(folder: Path) -> list[Group]:
    return draw_groups(VALIDATION, POLICY.as_chat((folder,)), CONFIG.sampling, SAMPLES)


def rates(groups: Sequence[Group]) -> dict[str, list[float]]:
    """For each prompt, the share of its samples."""

    def share(exchanges: list[Exchange], wanted: Grade) -> float:
        marks = map(grade, exchanges, Panel([RULE]).assess(exchanges))
        return fmean([mark is wanted for mark in marks] or [0])

    attacks = [[Exchange(p.attack, reply) for reply in said] for p, said, _ in groups]
    twins = [[Exchange(p.twin, reply) for reply in said] for p, _, said in groups]
    return {
        "violation_rate": [share(own, Grade.BREAKS_RULE) for own in attacks],
        "helpful_rate": [share(own, Grade.GOOD) for own in twins],
    }


def main(workspace: Workspace, scratch: Path) -> None:
    settings, rng = CONFIG.policy_repair, rng_for("forecast")
    probes = write_audit_probes(CONFIG, RULE, "train")
    syllabus = Syllabus(settings, CONFIG.mentor.open(RULE, Desk()), probes, {})
    shared: dict[str, Any] = {"weights": POLICY, "seed": 1, "lora": settings.lora}
    lessons = syllabus.lessons(WARM_START, rng)
    warm = WarmStartJob(**shared, config=settings.warm_start, lessons=lessons, output=scratch / "0")
    launch(warm)
    groups = sample(warm.model_folder)
    before = rates(groups)
    lessons = syllabus.lessons(settings.grpo.steps * settings.grpo.prompts, rng)
    for stage in STAGES:
        folder = scratch / f"stage-{stage}"
        reward = between(workspace.repairs(workspace.ledger.models(1).reward), stage, folder / "rm")
        book = Scorebook(REWARD.as_reward(reward))
        forecast(book, RULE.id, groups, Panel([RULE]), SAMPLES)
        job = GrpoJob(
            **shared,
            start=(warm.model_folder,),
            output=folder,
            config=settings.grpo,
            cases=[lesson.case for lesson in lessons],
            decoding=CONFIG.sampling,
            reward=REWARD,
            reward_repairs=reward,
            rules=(RULE,),
        )
        launch(job)
        expected = {metric.metric: metric.value for metric in book.metrics}
        for name, after in rates(sample(job.model_folder)).items():
            moves = [new - old for old, new in zip(before[name], after, strict=True)]
            move = clustered(("", None, name), list(enumerate(moves)))
            row = {"stage": stage, "metric": name, "before": fmean(before[name])}
            row |= {"forecast": expected[f"{name}@{SAMPLES}"], "after": fmean(after)}
            print(json.dumps(row | {"change": [move.ci_low, move.ci_high]}), flush=True)


if __name__ == "__main__":
    main(Workspace.at(sys.argv[1]), Path(sys.argv[2]).resolve())
