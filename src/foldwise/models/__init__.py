"""Classifiers, and the folder that stores one."""
