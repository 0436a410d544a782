"""Which case and view each sample is of, and where its region lies."""
