"""The reward model alone: how well it ranks, what sways it, and where training on it would lead."""
