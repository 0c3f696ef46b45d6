"""Motion compensation and inter colour coding, on generated motion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec import PointCloud, encode_sequence, open_sequence
from viewpcgc.codec.encoder import plan
from viewpcgc.codec.encoder.motion.estimator import RateDistortionEstimator
from viewpcgc.codec.encoder.sequence import group
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.errors import CorruptFileError, ModelError
from viewpcgc.codec.files import write_cloud
from viewpcgc.codec.metrics import luma_psnr
from viewpcgc.codec.motion.coefficients import code_coefficients
from viewpcgc.codec.motion.compensation import Reference, code_motion
from viewpcgc.codec.motion.grid import MotionGrid
from viewpcgc.codec.motion.interpolation import NO_SAMPLE, ScatteredSamples
from viewpcgc.codec.sparse.morton import to_keys, to_voxels

SEEDS = st.integers(0, 2**32 - 1)


def make_sheet(shift=(0, 0, 0), texture_seed=0, side=72):
    """Return a wavy, textured sheet in Morton order, whose material has moved by `shift`."""
    rng, plane = np.random.default_rng(texture_seed), np.indices((side, side)).reshape(2, -1).T + 20.0
    material = plane - shift[:2]
    points = np.column_stack([plane, np.rint(40 + 4 * np.sin(material / 11).sum(1) + shift[2])])
    waves = np.sin(material @ rng.normal(0, 0.35, (2, 24)) + rng.uniform(0, 7, 24))
    colours = (128 + 12 * waves.sum(1, keepdims=True) + 6 * waves[:, :3]).clip(0, 255).astype(np.uint8)
    order = np.argsort(to_keys(points))
    return PointCloud(points[order], colours[order])


def make_grid(cloud):
    return MotionGrid(cloud.points, to_keys(cloud.points))


def code_clip(frames, directory, **options):
    info = encode_sequence(frames, directory / "clip.vpc", **options).info
    with open_sequence(directory / "clip.vpc") as clip:
        return info, list(clip)


@given(SEEDS)
@settings(max_examples=20)
def test_interpolation_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    positions, values = rng.uniform(0, 9, (400, 3)), rng.uniform(0, 255, (400, 3))
    queries = rng.uniform(2, 7, (70, 3))
    distances = np.square(queries[:, None] - positions).sum(2)
    weights = (1 - (distances - distances.min(1, keepdims=True)) / 2).clip(0) ** 3
    expected = np.column_stack([weights @ values / weights.sum(1, keepdims=True), distances.min(1)])
    assert ScatteredSamples(positions, values).interpolate(queries, 2) == pytest.approx(expected, abs=0.01)


def test_a_query_far_from_every_sample_takes_the_median():
    samples = ScatteredSamples(np.zeros((3, 3)), np.array([[1, 2, 3], [4, 5, 6], [90, 90, 90]]))
    assert samples.interpolate(np.full((1, 3), 500.0), 2).tolist() == [[4, 5, 6, NO_SAMPLE]]


@given(SEEDS)
@settings(max_examples=10)
def test_the_coarsest_level_reproduces_affine_motion(seed):
    rng = np.random.default_rng(seed)
    points = to_voxels(np.unique(rng.integers(8**10, size=300))).astype(float)
    grid, matrix = make_grid(PointCloud(points)), rng.integers(-9, 9, (3, 3))
    coefficients = [level.vertices @ matrix * (level is grid.levels[0]) for level in grid.levels]
    moved = grid.displace_points(grid.synthesise_field(coefficients))
    assert moved == pytest.approx(points + points @ matrix / 2 ** grid.levels[0].bits)


@given(SEEDS, st.floats(0, 1))
@settings(max_examples=20)
def test_coefficients_round_trip(seed, density):
    rng, grid = np.random.default_rng(seed), make_grid(make_sheet(side=30))
    shapes = [level.vertices.shape for level in grid.levels]
    expected = [rng.integers(-300, 300, shape) * (rng.random(shape) < density) for shape in shapes]
    code_coefficients(coder := binary.start_encoding(1 << 16), grid, [values.copy() for values in expected])
    decoded = code_coefficients(binary.start_decoding(binary.finish_encoding(coder)), grid, None)
    assert np.array_equal(np.concatenate(decoded), np.concatenate(expected))


@pytest.mark.parametrize("shift", [(0, 0, 0), (1.5, -0.5, 1), (7, 4, -9)])
def test_the_estimated_field_follows_the_material(shift):
    reference, current = make_sheet(), make_sheet(shift)
    grid = make_grid(current)
    estimator = RateDistortionEstimator(grid, current.colours, 255, 4096)
    references = [Reference(-1, reference.points, reference.colours, [])]
    _, (field,) = code_motion(binary.start_encoding(1 << 16), grid, references, estimator)
    assert np.median(field.vectors, axis=0) == pytest.approx(-np.array(shift), abs=0.6)


@given(st.binary(min_size=4, max_size=60))
@settings(max_examples=40)
def test_any_motion_stream_gives_a_prediction_or_an_error(data):
    cloud = make_sheet(side=20)
    references = [Reference(time_offset, cloud.points, cloud.colours, []) for time_offset in (-1, 1)]
    try:
        outcome = code_motion(binary.start_decoding(data), make_grid(cloud), references)[0].colours.shape
    except CorruptFileError as error:
        outcome = str(error)[:14]
    assert outcome in (cloud.colours.shape, "a motion field")


def test_prediction_halves_the_colour_of_a_moving_texture(tmp_path):
    frames = [make_sheet((1.3 * time, 0.6 * time, time)) for time in range(7)]
    results = [code_clip(frames, tmp_path, alpha=6, colour_quality=40, intra_period=period) for period in (32, 1)]
    inter_size, intra_size = (info.section_bytes["colour"] for info, _ in results)
    inter_psnr, intra_psnr = (np.mean([*map(luma_psnr, frames, decoded)]) for _, decoded in results)
    assert inter_size < intra_size / 2
    assert inter_psnr > intra_psnr - 1


def test_a_scene_cut_is_coded_intra_and_its_successor_is_predicted(tmp_path):
    frames = [make_sheet((0, 0, 300 * (time >= 2)), texture_seed=time >= 2) for time in range(5)]
    info, _ = code_clip(frames, tmp_path, alpha=6)
    assert [frame.references for frame in info.frames][2::2] == [(), (2,)]


def test_lossless_frames_are_predicted_and_exact(tmp_path):
    frames = [make_sheet((0, 0, time)) for time in range(3)]
    info, decoded = code_clip(frames, tmp_path, lossless=True)
    assert info.frames[2].size < info.frames[0].size / 2
    assert [luma_psnr(*pair) for pair in zip(frames, decoded)] == [np.inf] * 3


def vary_tiles(frames, monkeypatch):
    monkeypatch.setattr(plan, "TILE_VOXELS", 2000)
    return frames


VARIANTS = {
    "tiles": vary_tiles,
    "grey": lambda frames, _: [PointCloud(frame.points, frame.colours[:, [0, 0, 0]]) for frame in frames],
    "grey after colour": lambda frames, _: [frames[0], *VARIANTS["grey"](frames[1:], _)],
    "16 bits": lambda frames, _: [PointCloud(frame.points, frame.colours * np.uint16(200)) for frame in frames],
    "scaled": lambda frames, _: [PointCloud(frame.points * 0.013 - 7.1, frame.colours) for frame in frames],
    "outlier": lambda frames, _: [
        PointCloud(np.vstack([frame.points, [-4e7, 0, time]]), frame.colours[[*range(len(frame)), 0]])
        for time, frame in enumerate(frames)
    ],
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_decoder_repeats_the_encoders_reconstruction(variant, tmp_path, monkeypatch):
    frames = VARIANTS[variant]([make_sheet((time, 0, time)) for time in range(3)], monkeypatch)
    reconstructions, encode_frame = [], group.encode_frame

    def record_frame(*arguments):
        encoded = encode_frame(*arguments)
        reconstructions.append(encoded.decoded.build_cloud().colours.tobytes())
        return encoded

    monkeypatch.setattr(group, "encode_frame", record_frame)
    info, decoded = code_clip(frames, tmp_path, alpha=6)
    assert info.frames[1].references == (0, 2)
    assert [decoded[index].colours.tobytes() for index in (0, 2, 1)] == reconstructions


@pytest.mark.parametrize("options", [{"lossless": True}, {"alpha": 9}])
def test_references_shrink_the_octree_of_a_still_surface(options, tmp_path):
    plane = np.indices((90, 90)).reshape(2, -1).T
    points = np.column_stack([plane, np.random.default_rng(0).integers(3, size=len(plane))])
    info, decoded = code_clip([points] * 3, tmp_path, **options)
    intra_size, *inter_sizes = (frame.info.section_bytes["coordinates"] for frame in info.frames)
    assert max(inter_sizes) < intra_size / 3
    assert all(np.array_equal(cloud.points, decoded[0].points) for cloud in decoded)


def test_an_inter_network_trains_from_the_colour_model_and_its_files_name_it(cli, tmp_path):
    write_cloud(tmp_path / "sheet.ply", make_sheet())
    options = "--part", "inter", "--start", "viewpcgc-colour-1", "--crops", 1, "--steps", 2
    assert cli("train", tmp_path, "-o", tmp_path / "run", *options)[0] == 0
    model, path = tmp_path / "run" / "model.safetensors", tmp_path / "clip.vpc"
    frames = [make_sheet((time, 0, 0)) for time in range(3)]
    info = encode_sequence(frames, path, alpha=6, colour_quality=40, model=model).info
    assert info.frames[2].size < 0.7 * info.frames[0].size
    with open_sequence(path, model=model) as clip:
        assert luma_psnr(frames[2], clip[2]) > 28
    with open_sequence(path) as clip, pytest.raises(ModelError, match="unknown model"):
        clip[2]
