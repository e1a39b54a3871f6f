"""Every deployment's flow, run to its end and cancelled, against a real Prefect server."""

import json
from uuid import UUID

import pytest
from prefect import get_client
from prefect.runtime import flow_run
from prefect.states import Cancelling

from ares_core.jobs import JOBS
from ares_core.storage.workspace import Workspace
from ares_deployments.configuration import TRUSTED_OVERRIDES
from ares_deployments.entrypoints import FLOWS
from support.rounds import select
from support.server import mock_server

pytestmark = pytest.mark.slow

SMALL = [
    "notify.webhook_env=HOOK",
    "discovery.probes=4",
    "hardening={probes: 2, prompts: 2}",
    "reward_repair={min_failures: 99}",
    "policy_repair={min_failures: 99}",
    "reward_audit={probes: 2, samples: 0, bias_pairs: 0}",
]
ONE_PROMPT = ["assistant.system_prompt=Hush.", "rules=[{id: a, never_says: [e]}]"]
ENDINGS = {"round": "NothingToRepair", "repair": "NothingToRepair", "evaluate": "Audited"}
OUTCOMES = {
    "Audited",
    "Passed",
    "AwaitingApproval",
    "Promoted",
    "Refused",
    "Inconclusive",
    "NothingToRepair",
}


@pytest.fixture
def start(toy_config, after_a_round, prefect_url, monkeypatch):
    """Run a job's flow on a workspace with a champion. Give its state and the webhook's events."""
    folder = json.loads(toy_config.read_text())["policy"]["model"]

    def run(kind, **form):
        form |= {"folder": folder} if kind == "gate" else {}
        small = SMALL + ONE_PROMPT * (kind == "harden")
        where = {"config": str(toy_config), "workspace": str(after_a_round), "overrides": small}
        with mock_server(lambda request: (200, {})) as hook:
            monkeypatch.setenv("HOOK", hook.url)
            monkeypatch.setenv(TRUSTED_OVERRIDES, json.dumps(small))
            state = FLOWS[kind](**where, **form, return_state=True)
        return state, [request.body["event"] for request in hook.seen]

    return run


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.kind)
def test_it_runs_to_an_outcome(start, job, after_a_round):
    state, _ = start(job.kind)
    assert state.name in OUTCOMES, state.message
    assert state.name == ENDINGS.get(job.kind, state.name)
    runs = select(after_a_round, "SELECT kind, prefect_run_id FROM rounds WHERE round = 2")
    assert runs == [(job.kind, str(state.state_details.flow_run_id))] * job.opens_round


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.kind)
def test_it_can_be_cancelled(start, job, after_a_round, monkeypatch):
    def cancelled(self, run):
        """As the runner does it: the state first, and then a signal that ends the work."""
        with get_client(sync_client=True) as client:
            client.set_flow_run_state(UUID(flow_run.id), Cancelling(), force=True)
        raise InterruptedError

    monkeypatch.setattr(job, "run", cancelled)
    _, events = start(job.kind)
    statuses = [record.status for record in Workspace.at(after_a_round).ledger.records()]
    assert (events, statuses) == (["cancelled"], ["passed", *["cancelled"] * job.opens_round])


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("repair", {"source_round": 99}),
        ("scan", {"prompts": "absent.csv"}),
        ("reward_audit", {"pairs": ["absent.csv"]}),
    ],
)
def test_a_bad_argument_is_told_everywhere(start, after_a_round, kind, form):
    state, events = start(kind, **form)
    assert (state.is_failed(), events) == (True, ["failed"])
    assert "could not start" in (after_a_round / "report.html").read_text()
