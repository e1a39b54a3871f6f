"""Interchangeable implementations of the chat and reward roles."""
