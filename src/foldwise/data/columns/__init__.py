"""What each column of a table means, decided once for the data set."""
