"""The learned codec for one tile of voxels. Writing and reading share one path, which defines the format."""
