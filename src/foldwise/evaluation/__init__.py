"""Cross-validation and the scores that come from it."""
