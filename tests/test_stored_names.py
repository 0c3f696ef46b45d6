"""Python names that are also stored in files. Renaming one makes existing files unreadable or stale."""

import hashlib
import json
from dataclasses import fields

import pytest

from viewpcgc.app.batch.journal import JOURNAL_NAME, Journal, hash_job_inputs
from viewpcgc.app.figure.camera_state import read_camera_state, write_camera_state
from viewpcgc.codec import Grid, Settings
from viewpcgc.codec.networks.build import build_network
from viewpcgc.codec.networks.config import DEFAULT_CONFIGS
from viewpcgc.codec.training.checkpoint import Checkpoint

PARAMETER_NAME_HASHES = {
    "octree": "a6f4949218b887e2",
    "stride8": "29795f0eed0f6668",
    "stride4": "f344272c2d7b945e",
    "colour": "43f91712e1a70ccf",
}
STORED_FIELDS = [
    (DEFAULT_CONFIGS["octree"], "above parents causal"),
    (
        DEFAULT_CONFIGS["stride8"],
        "context encoder decoder entropy_width latents view_resolution view ssa mrrm ccem qem",
    ),
    (DEFAULT_CONFIGS["colour"], "width depth paths filter_width filter_depth filter_paths"),
    (Checkpoint, "part config weights steps seconds log_beta"),
]
RECIPE_HASHES = {
    "d351c56fa479fd6d": Settings(),
    "c3e71bf56f6b60c6": Settings(
        alpha=2, grid=Grid((0.0, 0.0, 0.0), 2.0), favour_view=True, units="m", keep=["colour"]
    ),
    "d2b8048d2085f9dd": Settings(size=100),
}


@pytest.mark.parametrize("part", PARAMETER_NAME_HASHES)
def test_parameter_names_and_order_match_weights_files_and_checkpoints(part):
    names = " ".join(name for name, _ in build_network(DEFAULT_CONFIGS[part]).named_parameters())
    assert hashlib.sha256(names.encode()).hexdigest()[:16] == PARAMETER_NAME_HASHES[part]


@pytest.mark.parametrize(("stored_class", "field_names"), STORED_FIELDS)
def test_configuration_and_checkpoint_fields_keep_their_names(stored_class, field_names):
    assert {field.name for field in fields(stored_class)} >= set(field_names.split())


def test_saved_camera_is_read_and_written_with_the_same_keys(tmp_path):
    pose = {"centre": [1, 2, 3], "direction": [0, 0, -1], "up": [0, 1, 0], "half_height": 4}
    stored = pose | {"aspect": 1.5, "mode": "plain", "point_scale": 2, "regions": [pose]}
    (path := tmp_path / "camera.json").write_text(json.dumps(stored))
    write_camera_state(path, read_camera_state(path))
    assert json.loads(path.read_text()).items() >= stored.items()


def test_journal_line_is_read(tmp_path):
    line = {"output": "a.vpc", "source": "a.ply", "recipe": "1", "content": "2", "figures": {"bytes": 3}}
    (tmp_path / JOURNAL_NAME).write_text(json.dumps(line))
    assert vars(Journal(tmp_path).entries["a.vpc"]).items() >= line.items()


@pytest.mark.parametrize("expected", RECIPE_HASHES)
def test_journal_hash_of_settings_is_stable(tmp_path, expected):
    (source := tmp_path / "source").write_bytes(b"source")
    assert hash_job_inputs(source, RECIPE_HASHES[expected], "weights")[:16] == expected
