"""Colour as files hold it: bytes, 16 bits, fractions, high dynamic range, or a Gaussian splat's first harmonic."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from viewpcgc.codec.cloud import COLOUR_NAMES, PointCloud, find_byte_factor
from viewpcgc.codec.files.names import find_colours

EXACT_COLOUR_NAMES = tuple(f"exact_{name}" for name in COLOUR_NAMES)
"""The columns that hold the original values where red, green and blue round them."""

EXACT_COLOUR_KEY = "exact_colour"
"""The metadata key of colour that lossy coding would destroy. Its value is "hdr", or "unnamed" if it may be labels."""

SPLAT_COLOUR_NAMES = ("f_dc_0", "f_dc_1", "f_dc_2")
_FIRST_HARMONIC = 0.28209479177387814
_OUTLIER_FRACTION, _MIN_OUTLIER_COUNT, _MAX_OUTLIER_FRACTION = 0.001, 3, 0.02
_OVERSHOOT = 0.02  # Of full scale. Filters and interpolation leave values this far out of range.
_BULK_QUANTILE, _OUTLIER_GAP = 0.9, 8  # Values this many times the quantile are outliers, if none lies between.
_MAX_DYNAMIC_RANGE = 16  # Of the peak over the median. Lossy colour's error would exceed a darker median's detail.
_MAX_HDR_MEDIAN = 16  # Fractional values with a higher median are on the scale of bytes.


def extract_colours(
    columns: dict[str, np.ndarray], metadata: dict[str, Any], notes: list[str], full_scale: float | None = None
) -> np.ndarray | None:
    """Remove the colour columns and return them as 8 or 16 bits. Values that this changes stay as red, green, blue.

    `full_scale` is the value of white where the file states it. Scaling and clipping are reported in `notes`.
    """
    names = find_colours(columns)
    if names is None:
        return derive_splat_colours(columns)

    channels = np.stack([columns[name] for name in names], axis=1)
    if channels.itemsize == 1 and full_scale != 1:  # Programs that declare a signed char mean its bits.
        colours, is_exact = channels.view(np.uint8), True
    else:
        has_nan = np.isnan(channels).any(axis=1)
        channels[has_nan] = 0
        full_scale = full_scale or _infer_full_scale(channels)
        if full_scale is None:
            return None
        colours = _quantise_colours(channels, full_scale)
        is_exact = full_scale in (255, 65535) and np.array_equal(colours, channels)
        if not is_exact and _has_wide_range(channels):
            metadata[EXACT_COLOUR_KEY] = "hdr"
        if full_scale not in (1, 255, 65535):
            metadata["colour_scale"] = full_scale
            notes.append(f"Colour has a high dynamic range, and was divided by {full_scale:g}.")
        if clipped_count := np.count_nonzero((channels < 0) | (channels > full_scale)):
            notes.append(f"Colour values outside 0 to {full_scale:g} were clipped: {clipped_count:,} of them.")

    originals = [columns.pop(name) for name in names]
    if all(name in columns for name in EXACT_COLOUR_NAMES):
        originals, is_exact = [columns.pop(name) for name in EXACT_COLOUR_NAMES], False
    if not is_exact:
        columns.update(zip(COLOUR_NAMES, originals, strict=True))
    return colours


def derive_splat_colours(columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    if not all(name in columns for name in SPLAT_COLOUR_NAMES):
        return None
    return quantise_to_bytes(convert_splat_harmonics(np.stack([columns[name] for name in SPLAT_COLOUR_NAMES], axis=1)))


def convert_splat_harmonics(harmonics: np.ndarray) -> np.ndarray:
    """The colour fractions of degree-0 spherical harmonic coefficients."""
    return 0.5 + _FIRST_HARMONIC * harmonics.astype(np.float64)


def has_exact_colours(cloud: PointCloud) -> bool:
    """Whether the properties hold the colours that `cloud.colours` rounds."""
    return cloud.colours is not None and all(name in cloud.properties for name in COLOUR_NAMES)


def quantise_to_bytes(fractions: np.ndarray) -> np.ndarray:
    return np.rint(np.nan_to_num(fractions).clip(0, 1) * 255).astype(np.uint8)


def narrow_colours(colours: np.ndarray) -> np.ndarray:
    """As bytes, where that loses nothing."""
    factor = None if colours.dtype == np.uint8 else find_byte_factor(colours)
    return colours if factor is None else (colours // factor).astype(np.uint8)


def _quantise_colours(channels: np.ndarray, full_scale: float) -> np.ndarray:
    if full_scale in (255, 65535):
        rounded = (np.rint(channels) if channels.dtype.kind == "f" else channels).clip(0, int(full_scale))
        return rounded.astype(np.uint8 if rounded.max() <= 255 else np.uint16)
    # Bytes would leave few levels to all but the highlights.
    if full_scale > 1 and np.median(channels[channels > 0]) < full_scale / _MAX_DYNAMIC_RANGE:
        return np.rint((channels / np.float64(full_scale)).clip(0, 1) * 65535).astype(np.uint16)
    return quantise_to_bytes(channels / full_scale)


def _has_wide_range(channels: np.ndarray) -> bool:
    """Return whether the brightest values exceed 1, and lie far above a median that is not on the scale of bytes."""
    positive = channels[channels > 0]
    if not len(positive) or (peak := positive.max()) <= 1 + _OVERSHOOT:
        return False
    return bool(np.median(positive) < min(peak / _MAX_DYNAMIC_RANGE, _MAX_HDR_MEDIAN))


def _count_separated_outliers(positive: np.ndarray) -> int:
    """Return the number of fractional colour values that a wide gap separates from the bulk."""
    bulk_peak = np.quantile(positive, _BULK_QUANTILE, method="lower")
    outlier_count = np.count_nonzero(positive > _OUTLIER_GAP * bulk_peak)
    is_separated = outlier_count == np.count_nonzero(positive > 2 * bulk_peak)
    return int(outlier_count) if is_separated and bulk_peak < _MAX_HDR_MEDIAN and bulk_peak % 1 else 0


def _infer_full_scale(channels: np.ndarray) -> float | None:
    """The value of white, or None if no colour scale fits. A few outliers are clipped rather than darken the rest."""
    positive = channels[channels > 0]
    outlier_count = int(
        min(max(_OUTLIER_FRACTION * len(positive), _MIN_OUTLIER_COUNT), _MAX_OUTLIER_FRACTION * len(positive))
    )
    is_float = channels.dtype.kind == "f"
    if not len(positive):
        return None if channels.any() else 1 if is_float else 255
    if is_float:
        outlier_count = max(outlier_count, _count_separated_outliers(positive))
    inlier_peak = float(np.partition(positive, -1 - outlier_count)[-1 - outlier_count])
    if np.count_nonzero(channels < -_OVERSHOOT * inlier_peak) > outlier_count:
        return None
    if is_float and inlier_peak <= 1 + _OVERSHOOT:
        return 1
    if is_float and np.isfinite(inlier_peak) and (positive != np.rint(positive)).any():
        if np.median(positive) < _MAX_HDR_MEDIAN:
            peak = float(positive.max())
            return peak if peak <= 2 * inlier_peak else inlier_peak
        inlier_peak /= 1 + _OVERSHOOT
    return next((full_scale for full_scale in (255, 65535) if inlier_peak <= full_scale), None)
