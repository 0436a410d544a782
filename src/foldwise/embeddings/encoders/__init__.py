"""One encoder for each block of features."""
