# What `make demo` runs.
preset: quickstart
