"""Ridge regression on random Fourier features."""
