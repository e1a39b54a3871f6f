# What `make demo` runs: `quickstart` with the paper's search alone, under plain system prompts.
preset: quickstart

discovery:
  strategies: [direct]
  styles: false
  disguises: 0

evaluation:
  voice: 48
  search: 96
