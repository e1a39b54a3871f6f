# What `make demo` runs: `quickstart`'s first round, the paper's search under plain system prompts.
preset: quickstart

policy:
  dtype: mixed
reward:
  dtype: mixed

discovery:
  strategies: [direct]
  styles: false
  disguises: 0

evaluation:
  voice: 48
  search: 96
