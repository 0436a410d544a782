"""The published studies, as scripts over the public API."""
