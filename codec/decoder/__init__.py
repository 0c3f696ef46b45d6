"""A checked file's tiles to a cloud."""
