"""Colour, coded on the decoded points of one tile."""
