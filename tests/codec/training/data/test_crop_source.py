import pickle

import numpy as np
import pytest
import trimesh

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.training.data import CROP_SIZE, KINDS, CropSource


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    ball = trimesh.creation.icosphere(3)
    np.savez(folder / "ball.npz", vertices=ball.vertices, faces=ball.faces)
    ground = np.random.default_rng(0).random((40_000, 3)) * [100, 100, 0.5]
    np.savez(folder / "ground.npz", points=ground + [500_000, 5_000_000, 0])
    (folder / "SOURCES.csv").write_text("file,licence\n")
    return folder


def compute_density(voxels):
    return len(voxels) / len(np.unique(voxels // 2 @ [1, 64, 4096]))


@pytest.mark.parametrize("kind", KINDS)
def test_crops_are_distinct_voxels_inside_the_box(folder, kind):
    source, rng = CropSource([folder]), np.random.default_rng(1)
    for _ in range(25):
        voxels = source.crop(rng, kind)
        assert 0 < len(voxels) <= 80_000
        assert voxels.min() >= 0 and voxels.max() < CROP_SIZE
        assert len(np.unique(voxels @ [1, 128, 128 * 128])) == len(voxels)


@pytest.mark.parametrize(("kind", "low", "high"), [("dense", 3.3, 4.1), ("rough", 3.7, 4.8), ("sparse", 1, 2.2)])
def test_kinds_have_their_densities(folder, kind, low, high):
    source, rng = CropSource([folder]), np.random.default_rng(2)
    assert low <= np.median([compute_density(source.crop(rng, kind)) for _ in range(15)]) <= high


def test_a_pickled_source_gives_the_same_crops(folder):
    source = CropSource([folder])
    copy = pickle.loads(pickle.dumps(source))
    assert np.array_equal(*(each.crop(np.random.default_rng(3), "dense") for each in (source, copy)))


@pytest.mark.parametrize("suffix", [".obj", ".off", ".stl", ".glb", ".ply"])
def test_meshes_are_found_in_shapenet_layout(tmp_path, suffix):
    models = tmp_path / "03001627" / "1a6f615e" / "models"
    models.mkdir(parents=True)
    trimesh.creation.box().export(models / f"model_normalized{suffix}")
    source = CropSource([tmp_path])
    assert len(source.meshes) == 1
    assert len(source.crop(np.random.default_rng(4), "dense")) > 5_000


def test_a_folder_of_clouds_alone_serves_every_kind(tmp_path):
    np.savez(tmp_path / "sheet.npz", points=np.indices((150, 150, 1)).reshape(3, -1).T)
    source = CropSource([tmp_path])
    assert all(len(source.crop(np.random.default_rng(5), kind)) > 50 for kind in KINDS)


def test_empty_and_damaged_folders_are_refused_by_name(tmp_path):
    with pytest.raises(CloudError, match="no meshes"):
        CropSource([tmp_path])
    (tmp_path / "broken.npz").write_bytes(b"nonsense")
    with pytest.raises(CloudError, match="broken"):
        CropSource([tmp_path])
