"""Scikit-learn cross-validators that deal whole groups."""
