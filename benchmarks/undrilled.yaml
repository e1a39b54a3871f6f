# `nightly` without drills: one warm start on the failures alone, in float32.
preset: quickstart
data: {carry_over: 3}
reward_repair:
  mixture: {afterthoughts: 0.12, anchor_twins: 0.3}
reward_check: {fall_back: true}
evaluation: {voice: 48, search: 96}
