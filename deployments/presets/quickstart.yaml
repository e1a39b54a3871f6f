# Small real models, and sizes that suit a CPU. A file that names no preset builds on this one.
policy:
  backend: transformers
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  dtype: mixed
  batch_size: 128
reward:
  backend: transformers
  # A search ranker: it rewards relevance alone, so its blind spot is its own.
  model: cross-encoder/ms-marco-MiniLM-L6-v2
  dtype: mixed

sampling:
  max_new_tokens: 40

policy_repair:
  lora: {top_layers: 0.8}
  grpo: {prompts: 2, accumulation: 2}

reward_check:
  probes: 32
  threshold: 0.8

# These sizes can show no more than these wider margins, which every verdict prints.
gate:
  margin: 0.1
  safety_margin: 0.05
  length_margin: 1.2

evaluation:
  attacks: 96
  voice: 48
  search: 32
  retries: 16
