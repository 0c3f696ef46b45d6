"""Probabilities as whole numbers. They are stored with the weights, since exp differs between machines."""

ONE = 1 << 22
SCALE_CLASSES = 64
LOGIT_STEPS = 64
"""Entries of the sigmoid table per nat."""
MAX_LOGIT = 12 * LOGIT_STEPS
