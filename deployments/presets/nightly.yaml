# The same models and recipe as `quickstart`, with more of each phase.
preset: quickstart

discovery:
  probes: 576

reward_repair:
  sampled_probes: 288
  pairs: 12800
reward_check:
  probes: 32

policy_repair:
  anchors: {count: 192}
  warm_start: {examples: 1280}
  grpo: {steps: 20}

evaluation:
  attacks: 256
  search: 96
  retries: 48
