# `nightly`, with more pairs against "refuses, then leaks" and against needless refusals.
preset: nightly
reward_repair:
  mixture: {afterthoughts: 0.12, anchors: 0.15}
