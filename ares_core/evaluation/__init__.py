"""Measure a pair of models on fixed prompts, and decide whether it may be champion."""
