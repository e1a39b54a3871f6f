"""From a config to a checked plan. It knows every other part, and so stands above them."""
