# `nightly`, with more plain anchor pairs in place of the anchors' twins.
preset: nightly
reward_repair:
  mixture: {anchors: 0.15, anchor_twins: 0}
