# The nights after `make demo`: the whole search, under the whole gate.
preset: quickstart

data:
  carry_over: 3

reward_repair:
  mixture: {afterthoughts: 0.12, anchor_twins: 0.3}

reward_check:
  # MiniLM fails its check under new styles of system prompt. It is then left as it was, and the
  # policy still gets its warm start.
  fall_back: true

evaluation:
  voice: 48
  search: 96
