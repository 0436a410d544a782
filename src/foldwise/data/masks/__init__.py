"""Masks, boxes and annotations: finding them, deciding what they mean, and laying them on their images."""
