"""Training crops, cut from meshes and scans and made to look like what sensors deliver."""

from viewpcgc.codec.training.data.raster import CROP_SIZE
from viewpcgc.codec.training.data.source import KINDS, CropSource

__all__ = ["CROP_SIZE", "KINDS", "CropSource"]
