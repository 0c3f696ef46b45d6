import numpy as np
import pytest
import torch
import trimesh

from viewpcgc.codec import PointCloud, encode
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.models.registry import SHIPPED_MODELS, open_weights
from viewpcgc.codec.networks.config import ARCHITECTURES
from viewpcgc.codec.training import warm_start
from viewpcgc.codec.training.checkpoint import Checkpoint
from viewpcgc.codec.training.export import export_model

GEOMETRY_MODEL = SHIPPED_MODELS / "viewpcgc-1.safetensors"
COLOUR_MODEL = SHIPPED_MODELS / "viewpcgc-colour-1.safetensors"


@pytest.fixture
def shell(write_shell, tmp_path):
    return read_cloud(write_shell(tmp_path / "shell.ply", radius=24))


@pytest.fixture
def export_initial_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(warm_start, "_CALIBRATION_SCENES", 1)
    monkeypatch.setattr(warm_start, "_CALIBRATION_CROPS", 2)
    (tmp_path / "meshes").mkdir()
    trimesh.creation.torus(1, 0.4).export(tmp_path / "meshes" / "torus.obj")

    def export(source, part, architecture):
        config, path = ARCHITECTURES[architecture][part], tmp_path / f"{part}_{architecture}.safetensors"
        network = warm_start.initialise_from(open_weights(source), part, config, [tmp_path / "meshes"])
        weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
        export_model([Checkpoint(part, config, weights)], path, source)
        return path

    return export


def test_an_octree_network_of_the_same_size_codes_as_its_source_does(export_initial_weights, shell):
    models = export_initial_weights(GEOMETRY_MODEL, "octree", "standard"), GEOMETRY_MODEL
    size, expected = (len(encode(shell.points, lossless=True, model=model)) for model in models)
    assert size == pytest.approx(expected, rel=0.01)


def test_a_widened_colour_network_codes_as_its_source_does(export_initial_weights, shell):
    cloud = PointCloud(shell.points, (128 + 100 * np.sin(shell.points / 3)).astype(np.uint8))
    models = export_initial_weights(COLOUR_MODEL, "colour", "wide"), COLOUR_MODEL
    size, expected = (len(encode(cloud, lossless=True, model=model)) for model in models)
    assert size == pytest.approx(expected, rel=0.01)


def test_a_pruned_octree_network_compresses_without_training(export_initial_weights, shell):
    data = encode(shell.points, lossless=True, model=export_initial_weights(GEOMETRY_MODEL, "octree", "small"))
    assert 8 * len(data) < 2.1 * len(shell)  # Random weights take 2.5 bits per point.


def test_geometry_cannot_be_widened(export_initial_weights):
    with pytest.raises(SettingsError, match="cannot be widened"):
        export_initial_weights(export_initial_weights(GEOMETRY_MODEL, "octree", "small"), "octree", "standard")
