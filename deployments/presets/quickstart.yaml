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
  opening_pairs: 512
  pairs: 3200
  mixture: {ranked: 0.5, anchors: 0.07, general: 0.03}
  sampled_probes: 40

policy_repair:
  # Imitating the built-in general answers would teach their terse style. Anchors take their place.
  mixture: {failures: 0.5, lookalikes: 0.5, general: 0}
  own_voice: true
  anchors: {count: 144, weight: 3}
  lora:
    # The policy must learn where to look for a fact's label, which takes the keys too.
    modules: [q_proj, k_proj, v_proj, o_proj, down_proj]
    top_layers: 0.8
  warm_start:
    examples: 704
    fork_weight: 0.5
  grpo:
    steps: 10

# These hold when the preset is run by name. A config that builds on it chooses them itself.
not_inherited:
  policy: {dtype: mixed}
  reward: {dtype: mixed}
  discovery: {plain_first: true}
  # MiniLM fails its check under new styles of system prompt.
  reward_check: {fall_back: true}
  evaluation: {voice: 48, search: 96}
