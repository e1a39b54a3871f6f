"""Compose probes, put them to both models, and type the failures."""
