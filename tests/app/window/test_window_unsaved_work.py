"""The prompt before an unsaved study or sequence is discarded."""

import pytest
from PySide6.QtCore import Qt


@pytest.fixture
def study_user(start, tmp_path):
    user = start()
    (tmp_path / "curves.csv").write_text("codec,cloud,bpp,d1\nOther,loot,1,60\nOther,loot,2,70")
    user.window.study._import_curves(tmp_path / "curves.csv")
    return user


@pytest.fixture
def sequence_user(user):
    user.press(Qt.Key.Key_Space)
    user.commands.compress_sequence.trigger()
    user.wait(lambda: user.window.playback.cache.file is not None)
    user.window.playback.pause()
    user.wait()
    return user


def test_closing_with_an_unsaved_study_needs_confirmation(study_user):
    study_user.window.close()
    assert "2 unsaved rate points" in study_user.answer_prompt("Cancel")
    assert study_user.window.isVisible()
    study_user.window.close()
    study_user.answer_prompt("Discard")
    assert not study_user.window.isVisible()


def test_force_close_dismisses_an_open_prompt(study_user, qapp):
    study_user.window.close()
    study_user.window.force_close()
    assert not study_user.window.isVisible()
    assert qapp.activeModalWidget() is None


def test_an_unsaved_sequence_is_discarded_only_when_confirmed(sequence_user, frames):
    user, commands = sequence_user, sequence_user.commands
    path = user.window.playback.cache.file.path
    actions = commands.quit, commands.sample, commands.close_sequence, commands.new_study
    for action in actions:
        action.trigger()
        assert "sequence is not saved" in user.answer_prompt("Cancel")
    user.drop(frames[1])
    assert path.exists()
    user.answer_prompt("Discard")
    user.wait()
    assert (user.session.document.path, path.exists()) == (frames[1], False)
    assert user.window.close()


def test_a_saved_sequence_closes_without_a_prompt(sequence_user, tmp_path):
    sequence_user.choose_file(sequence_user.commands.save_sequence, tmp_path / "saved.vpc")
    assert sequence_user.window.close()


def test_closing_during_a_sequence_encode_needs_confirmation(user):
    user.press(Qt.Key.Key_Space)
    user.commands.compress_sequence.trigger()
    user.window.close()
    assert "still being compressed" in user.answer_prompt("Cancel")
