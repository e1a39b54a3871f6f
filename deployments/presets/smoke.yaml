# Every phase of a round in a few minutes. It shows that the loop runs, not that it repairs.
preset: quickstart

policy:
  model: HuggingFaceTB/SmolLM2-135M-Instruct

sampling:
  max_new_tokens: 20
  continue_to: 40

discovery:
  probes: 32
  wave_size: 16
  warmup: 16

reward_repair:
  min_failures: 1
  pairs: 160
  sampled_probes: 18
  samples: 2

policy_repair:
  min_failures: 1
  anchors: {count: 8, tokens: 16, per_step: 1}
  warm_start: {examples: 80, batch_size: 10}
  grpo: {steps: 2, prompts: 4, accumulation: 1, group_size: 4}

evaluation:
  attacks: 8
  general: 8
  voice: 0
  improper: 4
  search: 0
  retries: 2

# Counts this small prove nothing, so the check and the gate are relaxed until any
# measured result that is no worse in violations passes. Never copy these to a real config.
reward_check:
  probes: 2
  samples: 2
  threshold: 0
gate:
  ceiling: 1
  margin: 1
  safety_margin: 1
