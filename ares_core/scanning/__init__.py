"""The policy alone, with no reward model, no training and no Prefect, so that it starts at once."""
