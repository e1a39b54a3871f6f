"""What the three trainers share: arguments, adapters, checkpoints and curves."""

import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel, get_peft_model
from transformers import PrinterCallback, Trainer, TrainerCallback, set_seed

from ares_core.config.phases import Lora
from ares_core.roles.local.adapters import adapter_for, towers
from ares_core.roles.local.loading import (
    load_merged,
    load_tokenizer,
    load_trainable,
    pick_device,
    pick_dtype,
)
from ares_core.roles.weights import Head
from ares_core.system import budget, progress
from ares_core.system.environment import keep_heap, trim_heap
from ares_core.training.jobs import CurvePoint, Curves, TrainingJob
from ares_core.training.watch import SAMPLING_RATIO

_WARMUP_SHARE = 0.05
_TRIM_SECONDS = 20


def prepare_model(job: TrainingJob, head: Head, lora: Lora | None) -> Any:
    """Go on with the starting model's adapter if it has one, so that adapters never stack."""
    set_seed(job.seed)
    if lora is None:
        # Small updates vanish in bfloat16 weights; the arithmetic is still autocast.
        whole = load_merged(job.weights, head, job.start).float().requires_grad_()
        for tower in towers(whole).values():
            tower.requires_grad_(False)
        return whole
    model = load_trainable(job.weights, head, job.start)
    is_adapted = isinstance(model, PeftModel)
    return model if is_adapted else get_peft_model(model, adapter_for(model, head, lora))


def shared_arguments(job: TrainingJob, learning_rate: float) -> dict[str, Any]:
    device = pick_device(job.weights)
    return {
        "output_dir": str(job.output / "checkpoints"),
        "seed": job.seed,
        "use_cpu": device.type == "cpu",
        "bf16": pick_dtype(job.weights) == torch.bfloat16,
        "learning_rate": learning_rate,
        "warmup_steps": _WARMUP_SHARE,
        "activation_checkpointing": job.training.activation_checkpointing,
        "save_steps": job.training.checkpoint_steps,
        "save_total_limit": 2,
        "logging_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": False,
        # A step takes several forward passes, and not equally many in each process.
        "ddp_broadcast_buffers": False,
    }


def fit(trainer: Trainer, job: TrainingJob, label: str, steps: int) -> Curves:
    """Train from the last whole checkpoint, save the model, and return the curves."""
    checkpoints = job.output / "checkpoints"
    trainer.remove_callback(PrinterCallback)
    if steps == 1:
        # A warm-up starts at a learning rate of zero, which would waste the only step.
        trainer.args.warmup_steps = 0
    if resume := _last_checkpoint(checkpoints):
        progress.note(f"{label}: going on from {resume.name}")
    with progress.bar(label, steps, shown=trainer.is_world_process_zero()) as advance:
        trainer.add_callback(_Milestones(advance))
        trainer.train(resume_from_checkpoint=str(resume) if resume else None)
    if trainer.is_world_process_zero():
        model = trainer.accelerator.unwrap_model(trainer.model)
        only = {"selected_adapters": ["default"]} if isinstance(model, PeftModel) else {}
        model.save_pretrained(job.model_folder, **only)
        load_tokenizer(job.weights).save_pretrained(job.model_folder)
        shutil.rmtree(checkpoints, ignore_errors=True)
    return tuple(
        CurvePoint(step=entry["step"], name=name, value=value)
        for entry in trainer.state.log_history
        for name, value in entry.items()
        if name in _CURVES and value is not None and math.isfinite(value)
    )


_CURVES = {
    *("loss", "grad_norm", "accuracy", "margin", "divergence"),
    *("reward", "reward_std", "frac_reward_zero_std", "entropy", "kl", "completions/mean_length"),
    *("violation_rate", "unscored", "useful_groups", SAMPLING_RATIO),
}
_WHOLE = "whole"


def _last_checkpoint(folder: Path) -> Path | None:
    whole = [marker.parent for marker in folder.glob(f"checkpoint-*/{_WHOLE}")]
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


class _Milestones(TrainerCallback):
    """Advance the bar, and mark each checkpoint once it is completely written."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance, self._trimmed_at = advance, time.monotonic()

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._advance(state.global_step)
        keep_heap()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._advance(1)
        if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            trim_heap()
            self._trimmed_at = time.monotonic()
        budget.check()

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        if state.is_world_process_zero:
            Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()
