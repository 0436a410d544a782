"""Features from frozen backbones, and their cache."""
