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

# When `ares serve ares.yaml` starts a round.
schedule:
  cron: "0 2 * * *"
  timezone: UTC
