"""The flows that deployments run, one for each job. Their arguments are Prefect's forms.

Teams' servers store the paths of these flows, such as `entrypoints.scan_flow`.
"""

import inspect
from collections.abc import Sequence
from inspect import Parameter
from typing import Annotated, Any

from prefect import Flow, State, flow
from pydantic import Field, NonNegativeInt, PositiveInt

from ares_core.engine.job import Job
from ares_core.jobs import JOBS
from ares_deployments.configuration import setting
from ares_deployments.starting import ended_already, planned
from ares_flows.runtime import run_in_flow

_SHARED: dict[str, tuple[Any, Any, str]] = {
    "config": (str, Parameter.empty, "A YAML file on the machine that does the work, or a preset."),
    "workspace": (str, Parameter.empty, "The folder that holds the rounds and the champion."),
    "probes": (PositiveInt | None, None, "How many probes to ask for, if not as the config says."),
    "prompts": (str | None, None, "A file of prompts to use, in place of the sampler's."),
    "overrides": (Sequence[str], (), "Settings to change, each as dotted.key=value."),
}
"""Each field's type, default and help."""
_PLAINER = {
    kind | None: Annotated[int | None, Field(json_schema_extra={"minimum": least})]
    for kind, least in ((PositiveInt, 1), (NonNegativeInt, 0))
}
"""Of a bound inside an optional type, Prefect says only that no schema fits."""


def _flow_of(job_type: type[Job]) -> Flow[..., State[Any]]:
    def start(config: str, workspace: str, overrides: Sequence[str] = (), **form: Any) -> Any:
        if state := ended_already(workspace):
            return state
        for name in job_type.shortcuts:
            overrides = [*overrides, *setting(f"discovery.{name}", form.pop(name, None))]
        with planned(job := job_type(**form), config, workspace, overrides) as plan:
            return run_in_flow(job, plan)

    names = ("config", "workspace", *job_type.shortcuts, "overrides")
    *first, last = (
        Parameter(name, Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default, _) in _SHARED.items()
        if name in names
    )
    own = inspect.signature(job_type).parameters.values()
    fields = [
        field.replace(
            kind=Parameter.KEYWORD_ONLY, annotation=_PLAINER.get(field.annotation, field.annotation)
        )
        for field in (*first, *own, last)
    ]
    summary, _, own_help = str(inspect.getdoc(job_type)).partition("\n\nArgs:\n")
    shared_help = "".join(f"    {name}: {_SHARED[name][2]}\n" for name in names)
    vars(start)["__signature__"] = inspect.Signature(fields)
    start.__annotations__ = {field.name: field.annotation for field in fields}
    start.__doc__ = f"{summary}\n\nArgs:\n{shared_help}{own_help}"
    start.__name__ = start.__qualname__ = f"{job_type.kind}_flow"
    name = job_type.deployment or job_type.kind
    return flow(name=name)(start)


FLOWS = {job_type.kind: _flow_of(job_type) for job_type in JOBS}
globals().update({entry.fn.__name__: entry for entry in FLOWS.values()})
