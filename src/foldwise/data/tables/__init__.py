"""Label tables: reading their cells, finding their columns, and joining their rows to samples."""
