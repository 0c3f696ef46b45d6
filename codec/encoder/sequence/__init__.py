"""The sequence encoder: input frames, groups, rate control and checkpoints."""
