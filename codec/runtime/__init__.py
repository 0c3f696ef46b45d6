"""Kernel compilation, threads, memory, progress and array helpers. It knows nothing of point clouds."""
