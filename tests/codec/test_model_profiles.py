from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.app.batch.journal import hash_weights
from viewpcgc.codec import PointCloud, Settings, compress
from viewpcgc.codec.models import registry
from viewpcgc.codec.models.profiles import (
    COLOUR_PROFILES,
    GEOMETRY_PROFILES,
    PRESET_PROFILES,
    SHIPPED_MODELS,
    Preset,
    find_profile,
)
from viewpcgc.codec.rate import MAX_ALPHA, MIN_ALPHA

ALPHAS = st.floats(MIN_ALPHA, MAX_ALPHA)


@pytest.mark.parametrize("profile", [*GEOMETRY_PROFILES, *COLOUR_PROFILES], ids=lambda profile: profile.file_name)
def test_a_row_has_its_files_hash(profile):
    assert registry.open_weights(SHIPPED_MODELS / profile.file_name).hash.hex().startswith(profile.hash)


def test_unknown_weights_take_the_first_row():
    assert find_profile(GEOMETRY_PROFILES, bytes(8)).file_name == "viewpcgc-1.safetensors"


@given(st.sampled_from(GEOMETRY_PROFILES), ALPHAS, ALPHAS)
def test_the_rate_point_never_falls_as_alpha_rises(profile, first, second):
    low, high = map(profile.get_rate, sorted([first, second]))
    assert (-low.stride, low.quality) <= (-high.stride, high.quality)


def test_a_row_sets_the_default_alpha_and_the_colour_allocation(monkeypatch):
    voxels = np.argwhere(np.abs(np.linalg.norm(np.indices((50,) * 3) - 25, axis=0) - 22) < 0.7)
    cloud, profile = PointCloud(voxels, (128 + 60 * np.sin(voxels / 4)).astype("u1")), registry.load_model().profile

    def describe_file(**fields):
        monkeypatch.setattr(registry, "GEOMETRY_PROFILES", (replace(profile, coloured_alpha=5, **fields),))
        return compress(cloud).info

    generous, frugal = describe_file(learned_colour_ratio=8), describe_file(learned_colour_ratio=4)
    assert generous.alpha == frugal.alpha == 5
    assert generous.colour_quality > frugal.colour_quality


def test_a_journal_follows_the_presets_models(monkeypatch):
    first_models = Preset(GEOMETRY_PROFILES[0], COLOUR_PROFILES[0])
    monkeypatch.setitem(PRESET_PROFILES, "best", first_models)
    assert hash_weights(Settings(preset="best")).startswith(GEOMETRY_PROFILES[0].hash)
    other_colour = replace(COLOUR_PROFILES[0], file_name="colour_credits.csv")
    monkeypatch.setitem(PRESET_PROFILES, "best", Preset(GEOMETRY_PROFILES[0], other_colour))
    assert not hash_weights(Settings(preset="best")).startswith(GEOMETRY_PROFILES[0].hash)
