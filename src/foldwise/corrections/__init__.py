"""What reviewers decided about labels and pairs, and what follows from it."""
