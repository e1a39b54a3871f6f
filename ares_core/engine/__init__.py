"""What every job works with: a checked plan, a runtime, and a client of the models."""
