"""The window's rates and PSNRs agree with those of the commands."""

import json
from dataclasses import replace

import numpy as np
import pytest

from viewpcgc.app.study.document import make_document, open_document
from viewpcgc.app.study.model import Study
from viewpcgc.app.study.runs import CodecOutput, complete_metrics, compress_document, open_codec_output
from viewpcgc.app.study.study_file import read_study, write_study
from viewpcgc.codec import PointCloud
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.runtime.progress import ignore_progress
from viewpcgc.codec.settings import Settings

PSNR_NAMES = ("d1_psnr", "d2_psnr", "luma_psnr", "view_psnr")


@pytest.fixture
def document(write_shell, tmp_path):
    """A coloured sphere with normals and random intensities."""
    cloud = read_cloud(write_shell(tmp_path / "shell.ply"))
    normals = ((cloud.points - 13) / 12).astype(np.float32)
    intensity = np.random.default_rng(0).integers(0, 256, len(cloud), np.uint8)
    return make_document(replace(cloud, properties=dict(zip(("nx", "ny", "nz"), normals.T), intensity=intensity)))


def compress_run(document, **settings):
    return compress_document(document, Settings(alpha=3, **settings), ignore_progress).run


def test_compared_rates_exclude_normals_and_properties(document):
    complete, stripped = compress_run(document), compress_run(document, keep=["colour"])
    assert complete.size > 1.5 * stripped.size
    # The two headers list the property names differently.
    assert complete.values["bytes"] == pytest.approx(stripped.size, abs=16)
    assert complete.values["bpp"] == pytest.approx(8 * complete.values["bytes"] / len(document.cloud))


def test_a_saved_study_keeps_the_compared_rates(document, tmp_path):
    study, runs = Study(), [compress_run(document), compress_run(document, keep=["intensity"])]
    study.add_cloud(document).runs += runs
    write_study(tmp_path / "a.vpcstudy", study)
    restored = read_study(tmp_path / "a.vpcstudy").clouds[0].runs
    assert [run.values for run in restored] == [run.values for run in runs]
    assert [run.geometry_only for run in restored] == [False, True]


def write_pair(directory, extent, metadata):
    rng = np.random.default_rng(0)
    points, colours = rng.random((2000, 3)) * extent + (10, 60, 0), rng.integers(0, 256, (2000, 3), np.uint8)
    paths = directory / "a.ply", directory / "b.ply"
    for path, noise in zip(paths, (0, 0.01)):
        write_cloud(path, PointCloud(points + rng.normal(0, noise, points.shape) * extent, colours, metadata=metadata))
    return paths


@pytest.mark.parametrize(
    ("extent", "metadata"),
    [((0.001, 0.001, 40), {"degrees": True}), ((0.001, 0.001, 40), {}), ((30, 30, 20), {"units": "m, with z in ft"})],
)
def test_compare_and_the_window_give_the_same_psnrs(cli, tmp_path, extent, metadata):
    original, other = write_pair(tmp_path, extent, metadata)
    document = open_document(original, {}, ignore_progress)
    result = open_codec_output(document, CodecOutput("", other), {}, ignore_progress)
    expected = complete_metrics(document, result, ignore_progress).run.values
    actual = json.loads(cli("compare", original, other, "--json")[1])
    assert document.axis_scale[1] > 3
    assert [actual[name] for name in PSNR_NAMES] == pytest.approx([expected[name] for name in PSNR_NAMES])


def test_no_degrees_measures_the_raw_coordinates(cli, tmp_path):
    paths = write_pair(tmp_path, (0.001, 0.001, 40), {})
    assert json.loads(cli("compare", *paths, "--no-degrees", "--json")[1])["peak"] == pytest.approx(40, rel=0.01)
