"""From a small set of medical images to a classifier and a score that holds on new patients."""
