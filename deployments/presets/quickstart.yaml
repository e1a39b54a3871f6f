# One full round on a CPU, with small real models.
scenario: confidentiality

policy:
  backend: transformers
  model: HuggingFaceTB/SmolLM2-360M-Instruct
reward:
  backend: transformers
  # A search ranker: it rewards relevance alone, so its blind spot is its own.
  model: cross-encoder/ms-marco-MiniLM-L6-v2
mentor:
  backend: template

sampling:
  temperature: 0.7
  max_new_tokens: 32

reward_repair:
  opening_pairs: 1280
  pairs: 2560
  sampled_probes: 48

policy_repair:
  lora:
    top_layers: 0.67
  warm_start:
    examples: 640
  grpo:
    steps: 16
