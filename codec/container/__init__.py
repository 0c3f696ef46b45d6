"""The .vpc container: header, tiles, tile index and frame index. It treats every stream as opaque bytes."""
