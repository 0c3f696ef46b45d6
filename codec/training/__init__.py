"""Training the networks, and exporting them as integers."""
