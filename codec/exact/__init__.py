"""Exact coordinates within an octree's voxels. This defines the format."""
