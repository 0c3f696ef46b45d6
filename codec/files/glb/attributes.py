"""A glTF primitive's vertex attributes as named columns. Unknown attributes become properties."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.colours import EXACT_COLOUR_NAMES, convert_splat_harmonics, quantise_to_bytes
from viewpcgc.codec.files.columns import Columns
from viewpcgc.codec.files.glb.asset import GlbAsset, normalise_integers
from viewpcgc.codec.files.glb.gltf import decode_srgb, encode_srgb
from viewpcgc.codec.files.names import deduplicate_names, make_element_names

SPLAT_EXTENSION = "KHR_gaussian_splatting"
_SPLAT_COLOUR = f"{SPLAT_EXTENSION}:SH_DEGREE_0_COEF_0"
_BYTE_LEVELS = decode_srgb(np.linspace(0, 1, 256))
_LINEAR_TOLERANCE = 1e-5  # Just over half a step of 16-bit linear light.


def read_attributes(asset: GlbAsset, primitive: dict[str, Any], weights: Sequence[float]) -> dict[str, np.ndarray]:
    """Each attribute as count × width, with the morph targets added by their `weights`."""
    attributes = {}
    for name, index in primitive["attributes"].items():
        attributes[name] = asset.read_raw_accessor(index) if name == "COLOR_0" else asset.read_accessor(index)
    if len(counts := {len(values) for values in attributes.values()}) > 1:
        raise CloudError(f"the GLB file is corrupt: a mesh's attributes have the counts {sorted(counts)}")
    for weight, target in zip(weights, primitive.get("targets", [])):
        for name, index in target.items() if weight else ():
            offsets = asset.read_accessor(index, allow_empty=True)
            base = normalise_integers(attributes[name]) if name == "COLOR_0" else attributes[name]
            attributes[name] = base.astype(np.float64)
            attributes[name][:, : offsets.shape[1]] += np.float64(weight) * offsets
    return attributes


def convert_to_columns(attributes: dict[str, np.ndarray], primitive: dict[str, Any]) -> Columns:
    """A custom attribute never takes the name of a standard column: `_Z` becomes z_2."""
    others = dict(attributes)
    columns = dict(zip(AXIS_NAMES, others.pop("POSITION").T, strict=True))
    if "NORMAL" in others:
        columns |= zip(NORMAL_NAMES, others.pop("NORMAL").T, strict=True)
    if "COLOR_0" in others:
        columns |= _convert_colours(others.pop("COLOR_0"))
    elif _SPLAT_COLOUR in others:
        fractions = convert_splat_harmonics(others[_SPLAT_COLOUR])
        colour_space = primitive.get("extensions", {}).get(SPLAT_EXTENSION, {}).get("colorSpace", "")
        fractions = encode_srgb(fractions) if colour_space.startswith("lin") else fractions
        columns |= zip(COLOUR_NAMES, quantise_to_bytes(fractions).T, strict=True)

    names, values = list(columns), list(columns.values())
    for name, table in others.items():
        names += make_element_names(name.removeprefix(f"{SPLAT_EXTENSION}:").removeprefix("_").lower(), table.shape[1])
        values += list(table.T)
    return dict(zip(deduplicate_names(names), values, strict=True))


def _convert_colours(values: np.ndarray) -> Columns:
    """8-bit sRGB, and beside it the sRGB fractions if the bytes round them."""
    columns = {}
    if values.shape[1] == 4 and (normalise_integers(values[:, 3]) != 1).any():
        columns["alpha"] = values[:, 3]
    if values.dtype == np.uint8:  # Bytes are too coarse for linear light, so the programs that write them store sRGB.
        return dict(zip(COLOUR_NAMES, values.T[:3], strict=True)) | columns
    linear = normalise_integers(values[:, :3])
    fractions = encode_srgb(linear)
    colours = quantise_to_bytes(fractions)
    if (np.abs(_BYTE_LEVELS[colours] - linear) > _LINEAR_TOLERANCE).any():
        columns |= zip(EXACT_COLOUR_NAMES, fractions.astype(np.float32).T, strict=True)
    return dict(zip(COLOUR_NAMES, colours.T, strict=True)) | columns
