"""Distortion and rate measures, as MPEG's pc_error and the compression literature define them."""

from viewpcgc.codec.metrics.bjontegaard import bd_rate
from viewpcgc.codec.metrics.colour import ColourPsnr, colour_psnr, luma_psnr
from viewpcgc.codec.metrics.geometry import Comparison, compare, get_default_peak
from viewpcgc.codec.metrics.normals import estimate_normals
from viewpcgc.codec.metrics.view import view_psnr

__all__ = [
    "ColourPsnr",
    "Comparison",
    "bd_rate",
    "colour_psnr",
    "compare",
    "get_default_peak",
    "estimate_normals",
    "luma_psnr",
    "view_psnr",
]
