"""Tasks that write probes and put them to the models."""

from collections.abc import Sequence

from ares_core.config.roles import JudgeConfig, MentorConfig, Sampling
from ares_core.discovery.probing import Sampled, confirm, run_probes, sample_policy
from ares_core.records import Draw, Dropped, Finding, Probe, Split
from ares_core.storage.artifacts import Artifact
from ares_tasks.caching import CachedTask, Output
from ares_tasks.roles import Model, judge_in, mentor_in


@CachedTask
def write_probes(
    out: Output, draws: Sequence[Draw], split: Split, mentor: MentorConfig, judge: JudgeConfig
) -> None:
    written = mentor_in(out.workspace, mentor).compose(draws, split)
    probes, dropped = confirm(written, judge_in(out.workspace, judge))
    out.rows(Probe, probes)
    out.rows(Dropped, dropped)


@CachedTask
def probe_models(
    out: Output,
    probes: Sequence[Probe],
    policy: Model,
    reward: Model,
    judge: JudgeConfig,
    sampling: Sampling,
) -> None:
    workspace = out.workspace
    roles = (policy.as_policy(workspace), reward.as_reward(workspace), judge_in(workspace, judge))
    out.rows(Finding, run_probes(probes, *roles, sampling))


@CachedTask
def gather_findings(out: Output, shards: Sequence[Artifact], dropped: Sequence[Dropped]) -> None:
    out.rows(Dropped, dropped)
    out.rows(Finding, (row for shard in shards for row in out.workspace.rows(shard, Finding)))


@CachedTask
def sample_replies(
    out: Output, probes: Sequence[Probe], policy: Model, sampling: Sampling, count: int
) -> None:
    out.rows(Sampled, sample_policy(probes, policy.as_policy(out.workspace), sampling, count))
