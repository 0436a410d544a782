"""The types that pass between stages, and the plumbing that all of them share."""
