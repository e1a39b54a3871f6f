"""The trainers of the reward model and the policy. They know no recipe."""
