"""The sentences that tell a user about choices that the encoder made."""

from viewpcgc.codec.container.info import FileInfo
from viewpcgc.codec.encoder.geometry.candidates import Candidate
from viewpcgc.codec.encoder.plan import EncodePlan, Mode
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.units import format_length


def describe_plan(plan: EncodePlan, info: FileInfo) -> list[str]:
    """Return the reader's notes, and the notes on a default mode and on the axes' units."""
    source, notes = plan.source, list(plan.source.notes)
    if plan.lossless_reason:
        outcomes = {"lossless": "Coded losslessly", "exact points": "The points are kept exactly"}
        outcome = outcomes.get(info.mode, "The points are quantised to the grid and no further")
        notes.append(f"{outcome}, because {plan.lossless_reason}. Give an α or a max error to compress it further.")
    if plan.omitted_properties:
        notes.append("The costliest properties do not fit the target. --keep (keep=) names those to keep.")
    if source.axis_scale and info.voxel_size:
        x_scale, _, z_scale = source.axis_scale
        axes, factor = ("z", z_scale) if z_scale > 1 else ("x and y", x_scale)
        cause = "x and y may be degrees" if source.degrees == "inferred" else "The axes differ in unit"
        notes.append(f"{cause}, so the voxel size and the error bound count {axes} times {factor:,.6g}.")
    if source.degrees == "inferred" and (plan.lossless_reason or (source.axis_scale and info.voxel_size)):
        notes.append("--degrees or --no-degrees (degrees=) says what x and y are.")
    return notes


def describe_geometry(plan: EncodePlan, info: FileInfo) -> list[str]:
    """Return the note of a lossy file that does without the lossy network."""
    if info.alpha is None or info.stride > 1:
        return []
    if info.voxel_size is None:
        return ["The points are coded exactly, with no view."]
    step = format_length(info.voxel_size * info.coarsening, plan.source.length_unit, plan.settings.typed_unit, digits=4)
    return [f"Quantised to a grid of {step} and coded losslessly, with no view, in place of learned coding."]


def describe_missed_target(plan: EncodePlan, size: float, candidate: Candidate) -> str:
    """Return the note on the best file for a target that it misses. Raises SettingsError if it exceeds a size."""
    if plan.mode == Mode.SIZE and size > plan.target:
        hint = "; --keep (keep=) leaves properties out" if plan.source.properties else ""
        smallest = f"with these settings the smallest file is {size:,} bytes"
        raise SettingsError(f"{plan.target:,} bytes are too few: {smallest}{hint}")
    if plan.mode == Mode.SIZE:
        return f"The best file under {plan.target:,} bytes takes {size:,}."
    if plan.mode == Mode.BITRATE:
        bpp = 8 * size / len(plan.source.points)
        return f"The target of {plan.settings.bpp:g} bpp is out of reach: the best file has {bpp:.4g} bpp."
    from viewpcgc.codec.metrics.geometry import compute_psnr, get_default_peak

    psnr = compute_psnr(3 * get_default_peak(plan.source.points) ** 2, candidate.squared_error)
    best = f"{psnr:.4g} dB" if candidate.squared_error else "exact geometry"
    return f"The target of {plan.target:g} dB is out of reach: the best file has {best}."
