"""Several scans or meshes in one file, each in its own pose, as one cloud.

`metadata["scans"]` holds each scan's header as JSON values, under E57's element names: pose, name, sensorModel,
acquisitionStart, intensityLimits and so on. Its "points" entry describes the type of each field. With two or more
scans, the property `scan_index` gives each point's index into that list.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES, SCAN_INDEX_NAME, PointCloud
from viewpcgc.codec.files.colours import EXACT_COLOUR_NAMES
from viewpcgc.codec.files.columns import Columns, cast_exactly, check_point_count, format_count

ScanHeader = dict[str, Any]

# These identify the file or describe its encoding, and say nothing about the survey.
_BOOKKEEPING_ELEMENTS = ("guid", "points", "colorLimits", "creationDateTime", "namespaces")


def make_pose_matrix(quaternion: Sequence[float], translation: Sequence[float]) -> np.ndarray:
    """4×4, for column vectors. The quaternion is x, y, z, w; some programs write zeros for no rotation."""
    x, y, z, w = np.array(quaternion, float) / (np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * (w * cross + cross @ cross)
    matrix[:3, 3] = translation
    return matrix


def get_scan_pose(header: ScanHeader) -> np.ndarray:
    rotation, translation = (header.get("pose", {}).get(key, {}) for key in ("rotation", "translation"))
    return make_pose_matrix([rotation.get(key, 0) for key in "xyzw"], [translation.get(key, 0) for key in "xyz"])


def make_pose_element(pose: np.ndarray) -> dict[str, dict[str, float]]:
    """The "pose" entry of a scan header, with the rotation that is nearest to the 4×4 `pose`."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = pose[:3, :3]
    # The quaternion is the principal eigenvector of this symmetric matrix, of which the lower triangle is given.
    correlation = [
        [xx + yy + zz, 0, 0, 0],
        [zy - yz, xx - yy - zz, 0, 0],
        [xz - zx, xy + yx, yy - xx - zz, 0],
        [yx - xy, xz + zx, yz + zy, zz - xx - yy],
    ]
    quaternion = np.linalg.eigh(correlation).eigenvectors[:, -1]
    quaternion *= -1 if quaternion[0] < 0 else 1
    return {"rotation": dict(zip("wxyz", quaternion.tolist())), "translation": dict(zip("xyz", pose[:3, 3].tolist()))}


def scale_scan_pose(header: ScanHeader, factors: np.ndarray) -> ScanHeader:
    """The header for coordinates that were multiplied by `factors`, one for each axis."""
    if "pose" not in header:
        return header
    translation = get_scan_pose(header)[:3, 3] * factors
    return header | {"pose": header["pose"] | {"translation": dict(zip("xyz", translation.tolist()))}}


@np.errstate(all="ignore")
def apply_pose(columns: Columns, pose: np.ndarray) -> Columns:
    """Transform the coordinates and the normals, which keep their length. `pose` is 4×4, or N×4×4 for N points."""
    if np.array_equal(pose, np.eye(4)):
        return columns

    def multiply(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return matrix @ vectors if matrix.ndim == 2 else np.einsum("nij,jn->in", matrix, vectors)

    points = multiply(pose[..., :3, :3], np.stack([columns[name] for name in AXIS_NAMES]))
    points += pose[..., :3, 3].reshape(-1, 3).T
    columns = columns | dict(zip(AXIS_NAMES, points, strict=True))
    if all(name in columns for name in NORMAL_NAMES):
        source = np.stack([columns[name] for name in NORMAL_NAMES])
        normals = multiply(np.linalg.pinv(np.nan_to_num(pose[..., :3, :3])).mT, source)
        normals *= np.nan_to_num(np.linalg.norm(source.astype(np.float64), axis=0) / np.linalg.norm(normals, axis=0))
        columns |= zip(NORMAL_NAMES, normals.astype(np.result_type(source, np.float32)), strict=True)
    return columns


def join_scans(scans: list[Columns], left_out: list[str], *, indexed: bool = False) -> Columns:
    """Concatenate the scans' columns. `indexed` adds `scan_index` if there are two or more scans.

    Where a scan lacks a column, its points hold NaN. They hold 0 in colours, and in integers beyond float64.
    """
    counts = [len(scan["x"]) for scan in scans]
    check_point_count(sum(counts))
    if len(scans) == 1:
        return scans[0]
    columns = {}
    for name in dict.fromkeys(name for scan in scans for name in scan):
        present = [scan[name] for scan in scans if name in scan]
        fits_float = all(values.itemsize < 8 or cast_exactly(values, np.float64) is not None for values in present)
        filler = np.float32("nan") if fits_float and name not in COLOUR_NAMES + EXACT_COLOUR_NAMES else np.uint8(0)
        parts = [scan[name] if name in scan else np.full(count, filler) for scan, count in zip(scans, counts)]
        columns[name] = np.concatenate(parts)
        if not fits_float and columns[name].dtype.kind == "f":
            left_out.append(f"the digits of {name} after the 16th, as the scans differ in its type")
    if indexed:
        indices = np.arange(len(scans), dtype=np.min_scalar_type(len(scans) - 1))
        columns[SCAN_INDEX_NAME] = indices.repeat(counts)
    return columns


def get_scan_headers(metadata: dict[str, Any]) -> list[ScanHeader]:
    """`metadata["scans"]`, or nothing if that is absent or is a caller's own entry of another form."""
    headers = metadata.get("scans")
    return headers if isinstance(headers, list) and all(isinstance(header, dict) for header in headers) else []


def get_scan_indices(cloud: PointCloud) -> np.ndarray | None:
    """Each point's index into `metadata["scans"]`, or None if the cloud has no scans or has lost `scan_index`."""
    scan_count = len(get_scan_headers(cloud.metadata))
    if scan_count == 1:
        return np.zeros(len(cloud), np.uint8)
    indices = np.asarray(cloud.properties.get(SCAN_INDEX_NAME, []))
    is_valid = indices.shape == (len(cloud),) and indices.dtype.kind == "u" and indices.max() < scan_count
    return indices if is_valid else None


def get_field_limits(header: ScanHeader, group: str, field: str) -> tuple[float, float] | None:
    """The range of `field` by the header's `group` of limits, or else by the field's integer type."""
    field_type = header.get("points", {}).get(field)
    if field_type is None:
        return None
    low, high = (header.get(group, {}).get(f"{field}{end}", 0) for end in ("Minimum", "Maximum"))
    if low >= high and "minimum" in field_type:
        scale, offset = field_type.get("scale", 1), field_type.get("offset", 0)
        low, high = (field_type[end] * scale + offset for end in ("minimum", "maximum"))
        return (low, high) if 0 <= low < high <= 65535 else None
    return (low, high) if low < high else None


def describe_scan_headers(headers: list[ScanHeader], file_header: dict[str, Any]) -> list[str]:
    """Name the elements of `metadata["scans"]` and `metadata["e57"]`, for a format that holds neither."""

    def list_elements(trees: list[dict[str, Any]]) -> str:
        return ", ".join(dict.fromkeys(name for tree in trees for name in tree if name not in _BOOKKEEPING_ELEMENTS))

    descriptions = []
    if elements := list_elements(headers):
        descriptions.append(f"the header of {format_count(len(headers), 'scan')}: {elements}")
    if elements := list_elements([file_header]):
        descriptions.append(f"the E57 header: {elements}")
    return descriptions
