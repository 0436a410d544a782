"""What a journal asks for: the paper/ folder of a run."""
