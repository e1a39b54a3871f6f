"""Find a secret in a text, and keep it out of whatever ARES shows, sends or stores."""
