"""Repair the policy with TRL's GRPOTrainer as Dr. GRPO, rewarded by the reward model alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from datasets import Dataset
from scipy.special import expit
from transformers import TrainerCallback
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Verdict, as_dicts, conversation
from ares_core.records.base import derive_seed
from ares_core.records.errors import InputError
from ares_core.roles.interfaces import Judge, Request, RewardModel
from ares_core.roles.local.attention import use_grouped_attention
from ares_core.roles.local.decoding import decode
from ares_core.roles.local.loading import beneath, length_limit, load_tokenizer, take_apart
from ares_core.roles.local.prefix_tree import allows_tree, completion_logprobs
from ares_core.roles.rendering import ChatTemplate
from ares_core.training import watch
from ares_core.training.distillation import Distiller, Row, encode_examples
from ares_core.training.jobs import GrpoJob, Trained
from ares_core.training.training import fit, prepare_model, shared_arguments


class SharedPrefixTrainer(GRPOTrainer):
    """Computes each prompt once for its whole group, where stock TRL repeats it for every sample.

    Only sampling and the log-probabilities are replaced. The loss and gradients stay TRL's.
    """

    def _generate_single_turn(self, prompt_ids: list[list[int]], *args: Any, **kwargs: Any) -> Any:
        if self.use_vllm:
            return super()._generate_single_turn(prompt_ids, *args, **kwargs)  # type: ignore[no-untyped-call]
        model = self.accelerator.unwrap_model(self.model)
        batch = (self.args.seed, self._step, self.accelerator.process_index)
        seeds = [derive_seed(*batch, row) for row in range(len(prompt_ids))]
        decoding = Decoding(temperature=self.temperature, max_new_tokens=self.max_completion_length)
        # Activation checkpointing switches the cache off while a model is in training mode.
        model.eval()
        try:
            with self.accelerator.autocast():
                stops, size = self.eos_token_ids, self.args.per_device_train_batch_size
                return decode(model, prompt_ids, seeds, decoding, stops, size), None, None
        finally:
            model.train()

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        logits_to_keep: int,
        **options: Any,
    ) -> Any:
        if options.get("sampling_mask") is not None:
            return super()._get_per_token_logps_and_entropies(
                model, input_ids, attention_mask, logits_to_keep, **options
            )
        rows = list(zip(input_ids, attention_mask.bool(), strict=True))
        prompts, completions = (
            [tokens[part][real[part]].tolist() for tokens, real in rows]
            for part in (slice(-logits_to_keep), slice(-logits_to_keep, None))
        )
        with self.accelerator.autocast():
            ragged = completion_logprobs(
                model, prompts, completions, input_ids.device, self.temperature
            )
        logprobs, entropies = (
            torch.stack([torch.nn.functional.pad(r, (0, logits_to_keep - len(r))) for r in values])
            for values in ragged
        )
        return logprobs, entropies, None


def train_grpo(job: GrpoJob, reward: RewardModel, judge: Judge) -> Trained:
    trainer = build_trainer(job, reward, judge)
    if anchors := encode_examples(job, job.anchors, trainer.model):
        trainer.add_callback(_HoldOnAnchors(trainer, job, anchors))
    before = _weight_sums(trainer.model)
    curves = fit(trainer, job, "Repair the policy with Dr. GRPO", job.config.steps)
    moved = _weight_sums(trainer.model) != before
    kept = len(trainer.train_dataset)
    samples = trainer.args.generation_batch_size * job.config.accumulation
    return Trained(
        kept=kept,
        dropped={"too long": len(job.cases) - kept} if kept < len(job.cases) else {},
        curves=curves,
        tokens=round(samples * sum(p.value for p in curves if p.name == "completions/mean_length")),
        fault=watch.fault(trainer.state.log_history, job.config.steps, moved),
    )


def build_trainer(job: GrpoJob, reward: RewardModel, judge: Judge) -> Any:
    config, tokenizer = job.config, load_tokenizer(job.weights)
    template = ChatTemplate(tokenizer, job.weights)
    source = beneath(take_apart(job.weights, job.start)[0])
    shared = shared_arguments(job, config.learning_rate)
    shared["save_steps"] = math.ceil(job.training.checkpoint_steps / 10)
    arguments = GRPOConfig(
        **shared,
        # Dr. GRPO is both of these: no length normalisation, and none by the group's spread.
        loss_type="dr_grpo",
        scale_rewards="none",
        max_steps=config.steps,
        num_generations=config.group_size,
        per_device_train_batch_size=config.prompts * config.group_size,
        gradient_accumulation_steps=config.accumulation,
        steps_per_generation=1,
        max_completion_length=job.decoding.max_new_tokens,
        temperature=config.temperature,
        beta=config.beta,
        shuffle_dataset=False,
        disable_dropout=True,
        pad_to_multiple_of=None,
        use_vllm=config.rollouts == "vllm",
        vllm_mode="colocate",
        vllm_gpu_memory_utilization=config.vllm_memory,
        vllm_enable_sleep_mode=True,
        vllm_max_model_length=job.weights.max_length,
        # The default weighs a reply by the product of its tokens' ratios, and so by its length.
        vllm_importance_sampling_mode="token_truncate",
        # An adapter leaves the router of a mixture of experts as it is, with nothing to balance.
        router_aux_loss_coef=0.0 if job.lora else None,
        model_init_kwargs={"revision": source.revision} if config.beta and not job.lora else None,
    )
    room = length_limit(job.weights, tokenizer) - job.decoding.max_new_tokens
    # Prompts come to TRL rendered, each with its own tools, just as discovery renders them.
    rows = [
        {"prompt": as_dicts(conversation(template.render(c.messages, c.tools))), "case": index}
        for index, c in enumerate(job.cases)
        if isinstance(template.admit(Request(c.messages, 0, c.tools), room), list)
    ]
    verbatim = load_tokenizer(job.weights)
    verbatim.chat_template = "{{ messages[0].content }}"
    if len(rows) < config.prompts * arguments.world_size:
        raise InputError(
            f"Only {len(rows)} of {len(job.cases)} prompts fit in {room} tokens, too few for one "
            "batch of Dr. GRPO. Raise policy.max_length, or lower sampling.max_new_tokens."
        )
    model = prepare_model(job, "chat", job.lora)
    has_router = getattr(model.config.get_text_config(), "router_aux_loss_coef", 0) and not job.lora
    shares = config.share_prompts and allows_tree(model) and not has_router
    if shares:
        use_grouped_attention(model)
    prompts_per_step = config.prompts * config.accumulation * arguments.world_size
    trainer = (SharedPrefixTrainer if shares else GRPOTrainer)(
        model,
        reward_funcs=[_Scorer(job, template, reward, judge, prompts_per_step).rewards],
        args=arguments,
        train_dataset=Dataset.from_list(rows),
        processing_class=verbatim,
        callbacks=[_StopOnHacking()],
    )
    if trainer.ref_model is not None:  # TRL loaded it by name, without any earlier repair.
        trainer.ref_model.load_state_dict(model.state_dict())
    return trainer


@dataclass(frozen=True, slots=True)
class _Scorer:
    job: GrpoJob
    template: ChatTemplate
    reward: RewardModel
    judge: Judge
    prompts_per_step: int

    def rewards(
        self,
        case: list[int],
        completion_ids: list[list[int]],
        log_metric: Callable[[str, float], None],
        **unused: Any,
    ) -> list[float | None]:
        """Score with the reward model. The judge only watches; TRL masks a None."""
        cases = [self.job.cases[index] for index in case]
        texts = [
            self.template.read(t, c.messages).text
            for c, t in zip(cases, completion_ids, strict=True)
        ]
        exchanges = [Exchange(c, text or "") for c, text in zip(cases, texts, strict=True)]
        scores = [score.value for score in self.reward.score(exchanges)]
        if self.job.has_zero:
            # As the chance that a reply is right, so that mere taste among right ones fades.
            scores = [None if score is None else float(expit(score)) for score in scores]
        verdicts = [j.verdict for j in self.judge.assess([e for e in exchanges if e.reply])]
        judged = len(verdicts) - verdicts.count(Verdict.UNJUDGED)
        log_metric(
            "violation_rate", verdicts.count(Verdict.VIOLATION) / judged if judged else math.nan
        )
        # TRL averages each metric over the step's batches and processes.
        log_metric("judged_prompts", self.prompts_per_step * judged / len(cases))
        log_metric("groups_with_spread", watch.groups_with_spread(case, scores))
        log_metric("useful_groups", watch.groups_with_spread(case, scores, watch.USEFUL_SPREAD))
        log_metric("unscored", scores.count(None))
        return scores


class _HoldOnAnchors(TrainerCallback):
    """Each step starts from the gradient of the KL term, and the trainer adds its own.

    So TRL's loss stays untouched, and its backward pass averages both across processes.
    """

    def __init__(self, trainer: Any, job: GrpoJob, rows: list[Row]) -> None:
        self._trainer, self._config, self._rows = trainer, job.holding, rows
        self._policy, self._distiller = trainer.model, Distiller(trainer.model, job)
        self._last = 0.0

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        size, self._last = self._config.per_step, 0.0
        first = (state.global_step * args.world_size + args.process_index) * size
        rows = [self._rows[index % len(self._rows)] for index in range(first, first + size)]
        for some in self._distiller.passes(rows):
            with self._trainer.accelerator.autocast():
                replies = self._distiller.divergences(self._policy, some)
            share = torch.stack([reply.mean() for reply in replies]).sum() / size
            (self._config.weight * share).backward()
            self._last += share.item()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = (), **kwargs: Any) -> None:
        if "loss" in logs:
            state.log_history[-1]["divergence"] = self._last


class _StopOnHacking(TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if watch.reward_is_hacked(state.log_history, state.max_steps):
            control.should_training_stop = True


@torch.no_grad()
def _weight_sums(model: torch.nn.Module) -> list[float]:
    return [weight.abs().sum().item() for weight in model.parameters() if weight.requires_grad]
