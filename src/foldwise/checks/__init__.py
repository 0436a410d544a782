"""What is wrong with the data, and when not to trust a prediction."""
