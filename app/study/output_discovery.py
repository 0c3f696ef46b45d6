"""Finds another codec's decoded clouds in a directory tree, and the original that each belongs to."""

import re
from collections.abc import Sequence
from pathlib import Path

from viewpcgc.app.study.directory import CLOUD_SUFFIXES
from viewpcgc.app.study.entries import find_bitstream, make_codec_output
from viewpcgc.app.study.model import StudyCloud
from viewpcgc.app.study.runs import OURS, CodecOutput

_DECODED_SUFFIXES = set(CLOUD_SUFFIXES) - {".bin", ".txt", ".csv"}
"""Beside a codec's outputs, those three are bitstreams, logs and results."""
_SELF_CONTAINED_SUFFIXES = (".vpc", ".laz")


def find_codec_outputs(
    codec: str, directory: Path, clouds: Sequence[StudyCloud]
) -> list[tuple[StudyCloud, CodecOutput]]:
    """A file belongs to the cloud that its path names. Files of other clouds are skipped."""
    if codec.strip() in ("", OURS):
        raise ValueError(f"{directory}: its codec needs a name other than {codec!r}")
    if not directory.is_dir():
        raise ValueError(f"{directory}: is not a directory of {codec}'s outputs")
    originals = {cloud.path.resolve() for cloud in clouds if cloud.path}
    files = [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() in _DECODED_SUFFIXES and path.name[0] != "." and path.resolve() not in originals
    ]
    owners = {path: _find_owner(path.relative_to(directory).as_posix(), clouds) for path in files}
    if len(clouds) == 1 and not any(owners.values()):
        owners = dict.fromkeys(files, clouds[0])
    bitstreams = {
        path: path if path.suffix.lower() in _SELF_CONTAINED_SUFFIXES else find_bitstream(path)
        for path, owner in owners.items()
        if owner
    }
    separate_bitstreams = {bitstream for path, bitstream in bitstreams.items() if bitstream != path}
    outputs = []
    for path, bitstream in bitstreams.items():
        if bitstream is None:
            raise ValueError(
                f"{path}: has no single bitstream beside it, as r1.bin is beside r1_dec.ply; "
                "list the files under --curves, in the columns decoded and bytes"
            )
        if (owner := owners[path]) and path not in separate_bitstreams:
            outputs.append((owner, make_codec_output(codec, path.absolute(), str(bitstream.absolute()))))
    if not outputs:
        names = ", ".join(cloud.name for cloud in clouds) or "any original, as none was given"
        raise ValueError(f"{directory}: none of its {len(files)} decoded clouds has the name of {names} in its path")
    return outputs


def _find_owner(relative_path: str, clouds: Sequence[StudyCloud]) -> StudyCloud | None:
    """The cloud with the longest name in the path, or else the only one whose first word is in it."""
    text = f"_{_separate_words(relative_path)}_"
    names = {cloud: _separate_words(cloud.name) for cloud in clouds}
    if named := [cloud for cloud, name in names.items() if f"_{name}_" in text]:
        return max(named, key=lambda cloud: len(cloud.name))
    # A word followed by _vox names another frame of that sequence.
    similar = [cloud for cloud, name in names.items() if re.search(f"_{name.split('_')[0]}_(?!vox|[0-9]{{4}})", text)]
    return similar[0] if len(similar) == 1 else None


def _separate_words(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
