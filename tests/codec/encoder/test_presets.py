import numpy as np
import pytest

from viewpcgc.codec import Settings, decode, encode, inspect
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import compare
from viewpcgc.codec.models.profiles import PRESET_PROFILES, SHIPPED_MODELS
from viewpcgc.codec.settings import DEFAULT_PRESET, PRESETS


@pytest.fixture
def shell(write_shell, tmp_path):
    return read_cloud(write_shell(tmp_path / "shell.ply", radius=24))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_file_names_its_presets_model_and_decodes_without_an_option(shell, preset):
    data = encode(shell.points, lossless=True, preset=preset)
    assert inspect(data).model == PRESET_PROFILES[preset].geometry.hash
    assert np.array_equal(np.unique(decode(data).points, axis=0), np.unique(shell.points, axis=0))


def test_no_preset_is_the_default_preset(shell):
    assert encode(shell) == encode(shell, preset=DEFAULT_PRESET)


@pytest.mark.parametrize("alpha", [2, 6, 10])
def test_an_alpha_gives_a_similar_quality_in_both_presets(shell, alpha):
    decoded = (decode(encode(shell.points, alpha=alpha, preset=preset)).points for preset in PRESETS)
    first, second = (compare(shell.points, points, d2=False).d1_psnr for points in decoded)
    assert first == pytest.approx(second, abs=3)


def test_a_users_model_takes_precedence(shell):
    profile = PRESET_PROFILES["best"].geometry
    assert inspect(encode(shell, preset="fast", model=SHIPPED_MODELS / profile.file_name)).model == profile.hash


def test_an_unknown_preset_is_refused():
    with pytest.raises(SettingsError, match="fast or best, not 'quick'"):
        Settings(preset="quick")


def test_the_command_line_selects_a_preset(cli, shell, tmp_path):
    cli("encode", tmp_path / "shell.ply", "--preset", "fast")
    assert inspect(tmp_path / "shell.vpc").model == PRESET_PROFILES["fast"].geometry.hash
