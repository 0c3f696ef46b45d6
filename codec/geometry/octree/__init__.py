"""Exact coding of an octree: its levels, and the context models that correct the network's odds."""
