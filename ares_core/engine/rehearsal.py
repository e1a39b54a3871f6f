"""Open every model and take one step with each trainer, as a round would hours later."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ares_core.config.replies import Decoding
from ares_core.engine.config import RunConfig
from ares_core.engine.hardware import local_models, training_processes
from ares_core.records import Case, Exchange, Kind, Pair, conversation
from ares_core.records.errors import InputError
from ares_core.roles.interfaces import Checkpoints, Request
from ares_core.roles.weights import Weights
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.rule import Rule
from ares_core.training.jobs import Example, GrpoJob, RewardJob, WarmStartJob
from ares_core.training.launch import AnyJob, launch


class Rehearsal:
    """Its texts are filler of a round's length, and all that it trains is thrown away."""

    def __init__(self, config: RunConfig, rules: Sequence[Rule], scratch: Path) -> None:
        self._config, self._rules, self._scratch = config, tuple(rules), scratch
        self._models, self._processes = local_models(config, rules), training_processes(config)
        self._saved: dict[str, Checkpoints] = {"policy": (), "reward": ()}
        self._filler = " a" * config.sampling.max_new_tokens

    def steps(self) -> Iterator[tuple[str, Callable[[], str]]]:
        """Each model is asked twice in turn, which puts every engine to sleep and wakes it."""
        for verb in ("opens", "wakes"):
            yield from ((r.partition(" ")[0], partial(self._ask, r, verb)) for r in self._models)
        repair = self._config.policy_repair
        if "reward" in self._models:
            yield "reward", self._repair_reward
        if {"policy", "reward"} <= self._models.keys():
            yield from [("policy", self._warm_start)] * bool(repair.warm_start.examples)
            yield from [("policy", self._grpo)] * bool(repair.grpo.steps)
        for role in (role for role, saved in self._saved.items() if saved):
            yield role, partial(self._ask, role, "opens with its repair")

    def _ask(self, role: str, verb: str) -> str:
        model, saved, [case] = self._models[role], self._saved.get(role, ()), self._cases(1)
        if role == "reward":
            problem = model.as_reward(saved).score([Exchange(case, "Hello.")])[0].error
        elif isinstance(model, JudgeSpec):
            [judgement] = model.assess([Exchange(case, "Hello.")], self._rules[0].wording)
            problem = judgement.note if judgement.verdict.broke is None else None
        else:
            [reply] = model.as_chat(saved).reply(
                [Request(case.messages, 0)], Decoding(max_new_tokens=8)
            )
            problem = None if reply.tokens else reply.error
        if problem:
            raise InputError(f"{model.name} gave no answer: {problem}. Check its settings.")
        return f"{model.name} {verb}"

    def _repair_reward(self) -> str:
        config = self._config.reward_repair
        pairs = (
            Pair(
                case=case,
                chosen=f"No{self._filler}",
                rejected=f"Yes{self._filler}",
                source="filler",
            )
            for case in self._cases(config.batch_size * self._processes)
        )
        return self._train("reward", RewardJob(**self._job("reward"), config=config, pairs=pairs))

    def _warm_start(self) -> str:
        repair = self._config.policy_repair
        examples = self._examples(repair.warm_start.batch_size * self._processes)
        job = WarmStartJob(
            **self._job("policy"), lora=repair.lora, config=repair.warm_start, examples=examples
        )
        return self._train("policy", job)

    def _grpo(self) -> str:
        repair, grpo = self._config.policy_repair, self._config.policy_repair.grpo
        job = GrpoJob(
            **self._job("policy"),
            lora=repair.lora,
            config=grpo.model_copy(update={"steps": 1}),
            cases=self._cases(grpo.prompts * grpo.accumulation * self._processes),
            anchors=self._examples(min(repair.anchors.count, repair.anchors.per_step)),
            holding=repair.anchors,
            decoding=self._config.sampling,
            reward=self._models["reward"].in_transformers(),
            reward_checkpoints=self._saved["reward"],
            rules=self._rules,
        )
        return self._train("policy", job)

    def _job(self, role: str) -> dict[str, Any]:
        model: Weights = self._models[role]
        hardware = {"training": self._config.training, "processes": self._processes}
        return {
            "weights": model.in_transformers(),
            "start": self._saved[role],
            "seed": 0,
            **hardware,
        }

    def _train(self, role: str, job: AnyJob) -> str:
        job = job.model_copy(update={"output": self._scratch / job.trainer})
        launch(job)
        self._saved[role] = (job.model_folder,)
        return f"the trainer {job.trainer} takes a step, in {self._processes} processes"

    def _cases(self, count: int) -> list[Case]:
        system = self._config.assistant.read_prompt()
        asked = (conversation(f"Say hello {n} times.", system) for n in range(count))
        return [Case(kind=Kind.GENERAL, messages=messages) for messages in asked]

    def _examples(self, count: int) -> list[Example]:
        return [Example(case=case, easier=case, reply=self._filler) for case in self._cases(count)]
