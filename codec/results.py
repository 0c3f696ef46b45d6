"""What the encoder and the decoder return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.container.info import FileInfo
from viewpcgc.codec.container.sequence_info import SequenceInfo
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.settings import Settings
from viewpcgc.codec.units import Unit


@dataclass
class DecodedCloud(PointCloud):
    """view: the decoded depth image, (256, 256) uint8, of the largest tile; None where the file has none.
    source_rows: each point's row in the source, ascending; None unless the file was written with `keep_order`.
    """

    view: np.ndarray | None = None
    source_rows: np.ndarray | None = None

    _ROW_FIELDS = (*PointCloud._ROW_FIELDS, "source_rows")


@dataclass
class Compressed:
    """A .vpc file with what the encoder knows about it.

    decoded_points: how many points the file decodes to.
    length_unit: that of `info`'s voxel size and error bound, where it is known.
    notes: plain sentences on choices that the caller may not expect.
    target_met: whether a size, bpp or PSNR target was reached; None without one.
    """

    data: bytes
    info: FileInfo
    device: str
    decoded_points: int
    length_unit: Unit | None
    build_decoded: Callable[[], DecodedCloud] = field(repr=False)
    rewrite: Callable[[Settings, Progress], Compressed | None] = field(repr=False)
    captured_view: np.ndarray | None = None
    decoded_view: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    target_met: bool | None = None

    @cached_property
    def decoded(self) -> DecodedCloud:
        """Equal to `decode(self.data)`, without running the networks again."""
        return self.build_decoded()

    def recoloured(self, settings: Settings, progress: Progress = ignore_progress) -> Compressed | None:
        """What `compress` would give with these settings, at the cost of the colour alone.

        None if they would also change the points.
        """
        return self.rewrite(settings, progress)


@dataclass(frozen=True)
class CompressedSequence:
    """The description of a sequence file that was written. notes and target_met are as in `Compressed`."""

    info: SequenceInfo
    notes: list[str]
    target_met: bool | None
