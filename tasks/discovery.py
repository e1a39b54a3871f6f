"""Tasks that write probes and put them to the models."""

from collections.abc import Sequence

from ares_core.config.roles import Decoding, JudgeConfig, MentorConfig
from ares_core.data.duplicates import Seen
from ares_core.discovery.probing import Sampled, confirm, run_probes, sample_policy
from ares_core.discovery.triage import margin
from ares_core.records import Draw, Dropped, Finding, Probe, Split
from ares_core.storage.artifacts import Artifact
from ares_tasks.caching import CachedTask, Output
from ares_tasks.roles import Model, judge_in, mentor_in


@CachedTask
def write_probes(
    out: Output,
    draws: Sequence[Draw],
    split: Split,
    mentor: MentorConfig,
    judge: JudgeConfig,
    taken: Sequence[str],
) -> None:
    written = mentor_in(out.workspace, mentor, taken).compose(draws, split)
    probes, dropped = confirm(written, judge_in(out.workspace, judge))
    out.reusable = bool(probes)
    out.rows(Probe, probes)
    out.rows(Dropped, dropped)


@CachedTask
def probe_models(
    out: Output,
    probes: Sequence[Probe],
    policy: Model,
    reward: Model,
    judge: JudgeConfig,
    sampling: Decoding,
) -> None:
    workspace = out.workspace
    roles = (policy.as_policy(workspace), reward.as_reward(workspace), judge_in(workspace, judge))
    findings = run_probes(probes, *roles, sampling)
    out.rows(Finding, findings)
    out.reusable = policy.is_fixed and reward.is_fixed and None not in map(margin, findings)


@CachedTask
def gather_findings(out: Output, shards: Sequence[Artifact], dropped: Sequence[Dropped]) -> None:
    out.rows(Dropped, dropped)
    out.rows(Finding, (row for shard in shards for row in out.workspace.rows(shard, Finding)))


@CachedTask
def pool_findings(out: Output, sources: Sequence[Artifact], evaluated: Sequence[str]) -> None:
    """A file may have been evaluated on since its audit, which bars its prompts from training."""
    reserved = Seen(evaluated)
    kept, dropped = [], []
    for finding in (row for source in sources for row in out.workspace.rows(source, Finding)):
        if finding.probe.draw.imported and finding.probe.attack.prompt in reserved:
            dropped.append(Dropped(draw=finding.probe.draw, reason="evaluated"))
        else:
            kept.append(finding)
    out.rows(Finding, kept)
    out.rows(Dropped, dropped)


@CachedTask
def sample_replies(
    out: Output, probes: Sequence[Probe], policy: Model, sampling: Decoding, count: int
) -> None:
    out.rows(Sampled, sample_policy(probes, policy.as_policy(out.workspace), sampling, count))
