"""Scenarios are data: a rule, system prompts, a taxonomy and a judge."""
