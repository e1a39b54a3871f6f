"""Back ends: the ways in which a model is reached, whichever role it plays."""
