"""The geometry encoders: learned, grid, lossless and predictive."""
