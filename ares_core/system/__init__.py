"""Processes, memory, budgets and progress."""
