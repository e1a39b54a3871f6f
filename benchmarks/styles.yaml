# `demo` under every style of system prompt, with the longer training that they need.
preset: demo
policy: {dtype: mixed}
reward: {dtype: mixed}
discovery: {styles: true}
reward_repair: {contrast_pairs: 2048, opening_pairs: 1024}
reward_check: {fall_back: true}
policy_repair:
  warm_start: {examples: 1408}
