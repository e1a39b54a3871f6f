# `quickstart` under the whole gate.
preset: quickstart
reward_repair:
  mixture: {afterthoughts: 0.12, anchors: 0.15}
# Under styles of system prompt that it has not seen, MiniLM fails its check.
reward_check: {fall_back: true}
evaluation: {voice: 48, search: 96}
