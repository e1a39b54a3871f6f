# The same models and recipe as `quickstart`, with more of each phase.
preset: quickstart

discovery:
  probes: 576

reward_repair:
  sampled_probes: 288
  pairs: 12800
reward_check:
  probes: 64

policy_repair:
  anchors: {count: 192}
  warm_start: {examples: 1280}
  grpo: {steps: 20}

gate:
  margin: 0.07
  safety_margin: 0.04
  length_margin: 1.1

evaluation:
  attacks: 256
  voice: 144
  search: 96
  retries: 48
