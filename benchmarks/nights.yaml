# `quickstart` under the whole gate, for `--rounds 3`.
preset: quickstart
# Under styles of system prompt that it has not seen, MiniLM fails its check.
reward_check: {fall_back: true}
evaluation: {voice: 48, search: 96}
