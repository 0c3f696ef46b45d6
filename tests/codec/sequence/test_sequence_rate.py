"""Rate control, against a synthetic rate model and against the codec."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec import Settings, encode_sequence
from viewpcgc.codec.encoder.sequence.group import FrameResult, plan_group
from viewpcgc.codec.encoder.sequence.passes import BudgetSearch, CodedPass
from viewpcgc.codec.encoder.sequence.rate_control import MAX_CORRECTION, RateCorrector
from viewpcgc.codec.encoder.sequence.sources import FrameSource
from viewpcgc.codec.errors import SettingsError


def simulate(complexities, intra_period, inter_ratio, slope, budget):
    """Return the file's size, each frame's level, and the number of frames coded in all passes."""
    frames = [FrameSource(index, "", point_count=1) for index in range(len(complexities))]
    groups = [plan_group(frames[start : start + intra_period]) for start in range(0, len(frames), intra_period)]
    coded_frames = []

    def run_task(task):
        corrector, results = RateCorrector(task.rate), []
        for job in task.jobs:
            index, correction = job.source.index, corrector.compute_correction()
            size = round(
                complexities[index] * inter_ratio ** (job.layer or 0) * math.exp(slope * (task.rate.level + correction))
            )
            corrector.record_frame(index, size, correction)
            results.append(FrameResult(index, (), size, correction, None, [], None))
        coded_frames.extend(results)
        return results

    def measure_file(coded):
        return 100 + sum(frame.size for frame in coded.frames)

    coded = BudgetSearch(
        groups, Settings(), budget, lambda tasks, _: CodedPass(tasks, [*map(run_task, tasks)]), measure_file
    ).find_pass()
    return (
        measure_file(coded),
        [coded.tasks[0].rate.level + frame.correction for frame in coded.frames],
        len(coded_frames),
    )


@settings(max_examples=40)
@given(
    scenes=st.lists(st.tuples(st.integers(1, 50), st.integers(2000, 20_000)), min_size=1, max_size=4),
    intra_period=st.sampled_from([1, 5, 32]),
    inter_ratio=st.floats(0.5, 1),
    slope=st.floats(0.6, 1.8),
    frame_budget=st.integers(8000, 30_000),
)
def test_any_scenes_meet_the_ceiling_at_an_even_level(scenes, intra_period, inter_ratio, slope, frame_budget):
    complexities = [complexity for length, complexity in scenes for _ in range(length)]
    budget = frame_budget * len(complexities)
    size, levels, _ = simulate(complexities, intra_period, inter_ratio, slope, budget)
    assert 0.97 * budget <= size <= budget
    assert np.ptp(levels) <= 2.001 * MAX_CORRECTION


@pytest.mark.parametrize("inter_ratio", [1, 0.8, 0.5])
def test_a_steady_scene_takes_one_full_pass(inter_ratio):
    complexities = 5000 * np.random.default_rng(0).uniform(0.9, 1.1, 128)
    assert simulate(complexities, 32, inter_ratio, 1.4, 128 * 20_000)[2] < 2 * 128


@pytest.mark.parametrize("keywords", [{"mbps": 0.1}, {"mbps": 0.06, "fps": 18, "intra_period": 1}], ids=str)
def test_a_real_file_is_just_under_the_ceiling(make_frames, tmp_path, keywords):
    result = encode_sequence(make_frames(9), tmp_path / "clip.vpc", **keywords)
    assert 0.97 * 3750 <= (tmp_path / "clip.vpc").stat().st_size <= 3750
    assert result.target_met


@pytest.mark.parametrize("size", [1500, 9000])
def test_sparse_frames_meet_the_ceiling_on_one_grid(tmp_path, size):
    frames = np.random.default_rng(0).random((3, 1000, 3))
    info = encode_sequence(frames, tmp_path / "clip.vpc", size=size).info
    assert 0.97 * size <= info.size <= size
    assert len({(frame.info.voxel_size, frame.info.coarsening) for frame in info.frames}) == 1


def test_a_ceiling_that_is_too_low_is_refused_and_leaves_no_file(make_frames, tmp_path):
    with pytest.raises(SettingsError, match="0.0012 Mbit/s is too low"):
        encode_sequence(make_frames(2), tmp_path / "clip.vpc", mbps=0.00121)
    assert not [*tmp_path.iterdir()]


def test_a_ceiling_above_the_highest_quality_gives_a_note(make_frames, tmp_path):
    result = encode_sequence(make_frames(2, radius=5), tmp_path / "clip.vpc", mbps=100)
    assert result.notes[-1].startswith("The nearest file within 100 Mbit/s")
