"""Colour transfer to the decoded points, and colour's encoder and rate estimate."""
