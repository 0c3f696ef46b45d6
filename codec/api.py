"""Points in, bytes out, and back. docs/settings.md describes the settings, and docs/api.md the guarantees."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.container.source import FileSource
from viewpcgc.codec.decoder.footprint import check_decoding_fits
from viewpcgc.codec.decoder.region import crop_cloud, parse_box, read_region
from viewpcgc.codec.results import Compressed, DecodedCloud
from viewpcgc.codec.runtime.progress import Progress, ignore_progress, make_monotonic
from viewpcgc.codec.settings import Grid, Settings

# numba loads inside the functions, after the checks: bad input is refused without that wait.


def encode(points: ArrayLike | PointCloud, *, progress: Progress = ignore_progress, **settings: Any) -> bytes:
    """The .vpc file of an N×3 array or a cloud. The keywords are those of `Settings`."""
    cloud = points if isinstance(points, PointCloud) else PointCloud(cast(np.ndarray, points))
    return compress(cloud, Settings(**settings), progress).data


def compress(cloud: PointCloud, settings: Settings | None = None, progress: Progress = ignore_progress) -> Compressed:
    """Like `encode`, and also gives the reconstruction, the views and the encoder's notes."""
    from viewpcgc.codec.encoder.preprocess.source import validate_cloud

    source = validate_cloud(cloud)
    from viewpcgc.codec.encoder.pipeline import encode_geometry
    from viewpcgc.codec.encoder.plan import resolve_plan

    plan = resolve_plan(source, settings or Settings())
    file = encode_geometry(plan, make_monotonic(progress)).write()
    progress(1.0)
    return file


def decode(
    data: FileSource,
    *,
    bbox: ArrayLike | None = None,
    model: str | Path | None = None,
    device: str | None = None,
    engine: str = "builtin",
    progress: Progress = ignore_progress,
) -> DecodedCloud:
    """The cloud in a .vpc file, in its source's coordinates. `model` is needed for one's own weights.

    bbox: (x0, y0, z0, x1, y1, z1), to read only the tiles that this box touches and return the points inside it.
    """
    box = None if bbox is None else parse_box(bbox)
    contents = unpack_contents(data) if box is None else read_region(data, box)
    check_decoding_fits(contents)
    from viewpcgc.codec.decoder.frame import decode_frame

    cloud = decode_frame(
        contents, {}, make_monotonic(progress), model=model, device=device, engine=engine
    ).build_cloud()
    progress(1.0)
    return cloud if box is None else crop_cloud(cloud, box)


def shared_grid(clouds: Iterable[PointCloud], settings: Settings | None = None) -> Grid:
    """One grid for the frames of a sequence, to pass as `grid` in place of `bits` or `voxel_size`."""
    from viewpcgc.codec.encoder.preprocess.grid_selection import select_shared_grid
    from viewpcgc.codec.encoder.preprocess.source import validate_cloud

    return select_shared_grid(map(validate_cloud, clouds), settings or Settings())
