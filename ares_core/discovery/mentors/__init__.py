"""Mentors write probes and vary them. Nothing else knows how a probe is made."""
