# Laid over a CPU preset other than `smoke`, for a file whose rules are all of one line. They share
# one system prompt, which is long, and a rule in plain words takes a second to judge a reply.
reward:
  request_only: true

reward_repair:
  opening_pairs: 0
  pairs: 1536
  sampled_probes: 24
reward_check:
  probes: 10
  fall_back: true

policy_repair:
  # The rules share the probes, and a failure yields one example, with no values to vary.
  min_failures: 8
  anchors: {count: 112, troubles: 0.35, per_step: 3, weight: 4}
  warm_start: {examples: 256, learning_rate: 1.0e-3, slip_weight: 2}
  grpo: {steps: 3}

evaluation:
  attacks: 48
  voice: 48
