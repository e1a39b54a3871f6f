"""Build training data from failures, and train the reward model and the policy on it."""
