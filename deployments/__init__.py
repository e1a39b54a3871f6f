"""Ways in: the command line, the servers and the presets."""
