"""Finding a weights file, and the device on which one job runs it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from viewpcgc.codec.engines.devices import LARGE_JOB, DeviceContext
from viewpcgc.codec.errors import ModelError
from viewpcgc.codec.models.profiles import (
    COLOUR_PROFILES,
    GEOMETRY_PROFILES,
    INTER_MODEL_NAME,
    PRESET_PROFILES,
    SHIPPED_MODELS,
    ColourProfile,
    GeometryProfile,
    find_profile,
)
from viewpcgc.codec.models.weights import WeightsFile
from viewpcgc.codec.networks.octree import OctreeNetwork
from viewpcgc.codec.networks.viewpcgc import ViewPCGC
from viewpcgc.codec.settings import DEFAULT_PRESET

DEFAULT_MODEL = SHIPPED_MODELS / GEOMETRY_PROFILES[0].file_name
"""The geometry model of the standard architecture, which training takes its other parts from."""


@dataclass(frozen=True)
class Model:
    """The weights are shared between jobs, and the device context is this job's own."""

    weights: WeightsFile
    device_context: DeviceContext

    @property
    def hash(self) -> bytes:
        return self.weights.hash

    @property
    def profile(self) -> GeometryProfile:
        return find_profile(GEOMETRY_PROFILES, self.hash)

    @property
    def device(self) -> str:
        return self.device_context.device

    @property
    def octree(self) -> OctreeNetwork:
        return self.weights.load_network("octree")

    def get_lossy_network(self, stride: int) -> ViewPCGC:
        """The lossy network whose latents stand at this stride."""
        return self.weights.load_network(f"stride{stride}")


@lru_cache(maxsize=6)
def _open_cached(path: Path, engine: str, size: int, modified: int) -> WeightsFile:
    return WeightsFile(path, engine)


def open_weights(path: str | Path, engine: str = "builtin") -> WeightsFile:
    """The same object for as long as the file stays as it is."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    return _open_cached(Path(path).resolve(), engine, status.st_size, status.st_mtime_ns)


def find_weights(hash: bytes, path: str | Path | None = None, engine: str = "builtin") -> WeightsFile:
    """The weights that a .vpc file names: those at `path`, or any that are shipped."""
    rows: list[GeometryProfile | ColourProfile] = [*GEOMETRY_PROFILES, *COLOUR_PROFILES]
    listed = [SHIPPED_MODELS / row.file_name for row in rows if row.hash == hash.hex()]
    for candidate in [*([path] if path else []), *listed, *sorted(SHIPPED_MODELS.glob("*.safetensors"))]:
        if (weights := open_weights(candidate, engine)).hash.startswith(hash):
            return weights
    raise ModelError(f"made with an unknown model ({hash.hex()}): give its weights with --model, or upgrade ViewPCGC")


def open_colour_weights(model: str | Path | None = None, preset: str | None = None) -> WeightsFile:
    """The weights at `model` if they have the part, or else the preset's."""
    if model and "colour" in open_weights(model).configs:
        return open_weights(model)
    return open_weights(SHIPPED_MODELS / PRESET_PROFILES[preset or DEFAULT_PRESET].colour.file_name)


def open_inter_weights(model: str | Path | None = None) -> WeightsFile:
    """The weights at `model` if they have the part for predicted frames, or else the shipped ones."""
    return open_weights(
        model if model and "inter" in open_weights(model).configs else SHIPPED_MODELS / INTER_MODEL_NAME
    )


def load_model(
    model: str | Path | None = None, device: str | None = None, engine: str = "builtin", *, points: float = 0,
    hash: bytes | None = None, preset: str | None = None,
) -> Model:  # fmt: skip
    """The weights that have this hash, or else those at `model` unless they are colour alone, or else the preset's.

    points: the job's size, which decides whether a GPU that was not named is worth starting.
    """
    if hash is not None:
        weights = find_weights(hash, model, engine)
    elif model and sorted(open_weights(model, engine).configs) not in (["colour"], ["inter"], ["colour", "inter"]):
        weights = open_weights(model, engine)
    else:
        weights = open_weights(SHIPPED_MODELS / PRESET_PROFILES[preset or DEFAULT_PRESET].geometry.file_name, engine)
    if not weights.configs:
        raise ModelError(f"{weights.path}: these weights have no parts")
    return Model(weights, DeviceContext(device, engine, large=points >= LARGE_JOB))
