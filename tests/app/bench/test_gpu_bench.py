import json

import pytest

from viewpcgc.app.bench import gpu
from viewpcgc.codec import encode


@pytest.fixture
def run_part(cli, write_shell, tmp_path):
    write_shell(tmp_path / "clouds" / "shell.ply")
    options = "--only", "gpu", "--repeats", 1, "--json", "-o", tmp_path / "results"
    return lambda *more: json.loads(cli("bench", tmp_path / "clouds", *options, *more)[1])


def test_the_part_is_skipped_without_a_gpu(run_part):
    assert "CUDA" in run_part("--device", "cpu")["not_run"]["gpu"]


def test_a_gpu_that_writes_other_bytes_fails_the_part(run_part, monkeypatch):
    def encode_with_fault(cloud, *, device, high_effort=False, **settings):
        return encode(
            cloud, **settings, view=device == "cpu" or cloud.colours is None or bool(settings.get("lossless"))
        )

    monkeypatch.setattr(gpu, "_select_gpu", lambda context: "auto")
    monkeypatch.setattr(gpu, "measure_command", lambda *arguments: {"seconds": 1.0})
    monkeypatch.setattr("viewpcgc.codec.encode", encode_with_fault)
    assert run_part()["failed"]["gpu"].endswith("disagree in: geometry, with colour")
