"""A GRPOTrainer that computes each prompt once for its whole group.

Stock TRL repeats the prompt for every sample, both when sampling and in the loss. Only those
two steps are replaced here, and the loss and gradients stay TRL's.
`policy_repair.grpo.share_prompts: false` switches this module off.
"""

from typing import Any

import torch
from trl.trainer.grpo_trainer import GRPOTrainer

from ares_core.config.replies import Decoding
from ares_core.records.base import derive_seed
from ares_core.roles.local.decoding import decode
from ares_core.roles.local.prefix_tree import completion_logprobs


class SharedPrefixTrainer(GRPOTrainer):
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
                return decode(model, prompt_ids, seeds, decoding, self.eos_token_ids), None, None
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
