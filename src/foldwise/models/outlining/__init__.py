"""Learning to outline: a small decoder on the frozen backbone's tokens, plane by plane."""
