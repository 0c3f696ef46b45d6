"""Morton keys, octree levels, their neighbours, and the virtual camera."""
