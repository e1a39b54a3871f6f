# The whole search, with the longer training that it needs, in batches that suit a GPU.
preset: quickstart

policy: {batch_size: 256}
discovery: {probes: 384, wave_size: 128, shard_size: 256, warmup: 128}

reward_repair:
  contrast_pairs: 3072
  opening_pairs: 1024
  pairs: 8192
  sampled_probes: 64
  batch_size: 32
reward_check: {fall_back: true}

policy_repair:
  # Later rounds find few failures, and would else train on little but those.
  earlier_share: 0.5
  anchors: {count: 512, per_step: 6}
  lora: {rank: 16}
  warm_start: {examples: 3584, batch_size: 16, learning_rate: 1.0e-3}

evaluation: {attacks: 192, voice: 48, search: 256, shard_size: 512}
