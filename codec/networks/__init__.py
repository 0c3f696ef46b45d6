"""The networks, under the paper's names. Each is written once, for training and for exact coding."""
