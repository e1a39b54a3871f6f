"""The web app, in which a person reads failures, corrects verdicts and decides on a repair."""
