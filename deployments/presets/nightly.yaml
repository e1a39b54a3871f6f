# The whole search, a repair with drills, and the whole gate.
preset: quickstart

data:
  # A better champion fails less, so the nights pool what they find.
  carry_over: 3

policy:
  dtype: mixed
reward:
  dtype: mixed

reward_repair:
  drills: 1600
  opening_pairs: 0
  pairs: 5120
  sampled_probes: 96
  optimizer: muon
  learning_rate: 4.0e-4
  mixture: {afterthoughts: 0.12, anchor_twins: 0.3}

reward_check:
  # MiniLM fails its check under new styles of system prompt. It is then left as it was, and the
  # policy still gets its warm start.
  fall_back: true

policy_repair:
  anchors: {count: 192, per_step: 3, written_refusals: false}
  warm_start: {examples: 352, drills: 640, batch_size: 16, learning_rate: 1.0e-3}
  passes: 4

evaluation:
  voice: 48
  search: 96
