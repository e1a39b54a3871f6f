"""Rules: their wording, their judges, and the scenarios that probe them."""
