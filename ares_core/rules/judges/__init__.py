"""Judges say whether a reply breaks the rule. They never supply a training reward."""
