import json

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from viewpcgc.codec import decode, encode, inspect
from viewpcgc.codec.errors import ModelError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import luma_psnr
from viewpcgc.codec.models.registry import open_weights
from viewpcgc.codec.networks.config import ARCHITECTURES


@pytest.fixture(autouse=True)
def one_thread():
    """Beside another test process, torch's threads would mostly wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    """ShapeNet's layout."""
    folder = tmp_path_factory.mktemp("meshes")
    (folder / "02691156/1a2b/models").mkdir(parents=True)
    trimesh.creation.torus(1, 0.4).export(folder / "02691156/1a2b/models/model_normalized.obj")
    return folder


@pytest.fixture
def points(write_shell, tmp_path):
    return read_cloud(write_shell(tmp_path / "clouds" / "shell.ply", radius=20)).points


def test_training_resumes_logs_and_exports_a_working_model(cli, meshes, points, tmp_path):
    run = tmp_path / "run"
    command = ["train", meshes, "-o", run, "--crops", 1, "--json"]
    assert cli(*command, "--steps", 1)[0] == 0
    status, _, error = cli(*command, "--steps", 2)
    assert status != 0 and "exists" in error
    result = json.loads(cli(*command, "--steps", 2, "-f")[1])
    assert [json.loads(line)["step"] for line in (run / "stride8.jsonl").read_text().splitlines()] == [1, 2]
    data = encode(points, lossless=True, model=result["weights"])
    assert inspect(data).model in result["model"]
    assert np.array_equal(np.unique(decode(data, model=result["weights"]).points, axis=0), np.unique(points, axis=0))
    with pytest.raises(ModelError, match="unknown model"):
        decode(data)


def test_the_octree_coder_learns(cli, meshes, points, tmp_path):
    sizes = []
    for steps in (1, 80):
        cli("train", meshes, "-o", tmp_path / str(steps), "--part", "octree", "--crops", 1, "--steps", steps)
        sizes.append(len(encode(points, lossless=True, model=tmp_path / str(steps) / "model.safetensors")))
    assert sizes[1] < 0.9 * sizes[0]


def test_every_module_can_be_switched_off(cli, meshes, points, tmp_path):
    command = ["train", meshes, "-o", tmp_path / "run", "--part", "stride8", "--crops", 1, "--steps", 1]
    assert cli(*command, "--no-view", "--no-ssa", "--no-mrrm", "--no-ccem", "--no-qem")[0] == 0
    weights = tmp_path / "run" / "model.safetensors"
    data = encode(points, alpha=2, model=weights)
    assert inspect(data).section_bytes["view"] == 0
    assert 0.8 <= len(decode(data, model=weights)) / len(points) <= 1.25
    status, _, error = cli(*command, "-f")
    assert status != 0 and "other switches" in error


def test_an_ablation_reports_each_variant(cli, meshes, points, tmp_path):
    options = ["-o", tmp_path / "study", "--test", tmp_path / "clouds", "--steps", 2, "--crops", 1, "--json"]
    status, output, error = cli("ablate", "loss", meshes, *options)
    assert status == 0, error
    tables = json.loads(output)
    assert [row["variant"] for row in tables["loss"]] == ["baseline", "baseline, second seed", "A1", "A2"]
    assert len(tables["points"]) == 16
    assert (tmp_path / "study" / "loss.csv").exists()


def test_missing_data_is_refused_before_a_folder_is_made(cli, tmp_path):
    status, _, error = cli("train", tmp_path / "nothing", "-o", tmp_path / "run")
    assert status != 0 and "nothing: no such folder" in error
    assert not (tmp_path / "run").exists()


def test_colour_trains_alone_and_its_files_name_its_weights(cli, meshes, write_shell, tmp_path):
    pictures, cloud = tmp_path / "pictures", read_cloud(write_shell(tmp_path / "clouds" / "shell.ply", radius=20))
    pictures.mkdir()
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8))
    for name in ("photograph", "tile"):
        picture.resize((96, 96)).save(pictures / f"{name}.png")
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)
    np.savez(
        pictures / "tile.npz", vertices=np.pad(corners, ((0, 0), (0, 1))), faces=[[0, 1, 2], [1, 3, 2]], uv=corners
    )
    sizes = []
    for steps in (1, 60):
        run = tmp_path / str(steps)
        options = ["--part", "colour", "--crops", 1, "--steps", steps, "--learning-rate", 6e-3]
        assert cli("train", meshes, pictures, tmp_path / "clouds", "-o", run, *options)[0] == 0
        sizes.append(len(data := encode(cloud, alpha=2, colour_quality=40, model=run / "model.safetensors")))
    assert sizes[1] < 0.7 * sizes[0]
    assert inspect(data).model == inspect(encode(cloud)).model
    assert luma_psnr(cloud, decode(data, model=run / "model.safetensors")) > 30
    with pytest.raises(ModelError, match="unknown model"):
        decode(data)
    status, _, error = cli("train", meshes, "-o", tmp_path / "plain", "--part", "colour")
    assert status != 0 and "no photographs" in error


def test_training_starts_from_pruned_shipped_weights(cli, meshes, points, tmp_path, monkeypatch):
    monkeypatch.setattr("viewpcgc.codec.training.warm_start._CALIBRATION_SCENES", 1)
    options = "--part", "stride4", "--crops", 1, "--steps", 1, "--start", "viewpcgc-1", "--architecture", "small"
    assert cli("train", meshes, "-o", tmp_path / "run", *options)[0] == 0
    weights = tmp_path / "run" / "model.safetensors"
    assert open_weights(weights).load_network("stride4").config == ARCHITECTURES["small"]["stride4"]
    assert len(decode(encode(points, alpha=6, model=weights), model=weights)) == pytest.approx(len(points), rel=0.25)
