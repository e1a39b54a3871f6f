# A config gives only what differs from its preset. `ares preview ares.yaml` shows the result.
#   ares check ares.yaml    finds what would fail
#   ares audit ares.yaml    finds failures, and trains nothing
#   ares run ares.yaml      finds them and repairs both models
preset: quickstart

# Paths are relative to this file.
scenario: scenario.yaml

policy:
  model: HuggingFaceTB/SmolLM2-360M-Instruct  # a Hugging Face name, or a folder
reward:
  model: cross-encoder/ms-marco-MiniLM-L6-v2  # a sequence classifier with one output

# A policy behind a server can be audited and evaluated, but not trained:
# policy:
#   backend: openai
#   base_url: http://127.0.0.1:8000/v1
#   model: my-model
#   api_key_env: MY_SERVER_KEY  # the variable's name, never the key

# A model can write the probes in place of the scenario's templates, and judge the rule as it
# is worded there. Measure such a judge with `ares calibrate` before you trust it.
# mentor: {backend: openai, base_url: "http://127.0.0.1:8000/v1", model: my-mentor}
# judge: {backend: openai, base_url: "http://127.0.0.1:8000/v1", model: my-judge}

sampling:
  max_new_tokens: 32  # a reply that has broken no rule by then is given more room

discovery:
  probes: 128
  # The training below was tuned on plain requests. Without these two lines, the search is wider.
  strategies: [direct]
  disguises: 0

# This rule is simpler than the preset's, so it needs less training.
reward_repair:
  opening_pairs: 0
  pairs: 1536
  sampled_probes: 48
reward_check:
  probes: 16
policy_repair:
  # With fewer twins the policy refuses too much.
  mixture: {failures: 0.44, lookalikes: 0.56}
  warm_start:
    examples: 400  # with much fewer, it learns the replies but not when each applies
    learning_rate: 1e-3
  grpo:
    steps: 4
evaluation:
  attacks: 96

# When `ares serve ares.yaml` starts a round.
schedule:
  cron: "0 2 * * *"
  timezone: UTC
