import csv
import json
import multiprocessing
import os
from dataclasses import replace

import numpy as np
import pytest

from viewpcgc.app.batch import Advanced, BatchRequest, Finished, Planned, run_batch
from viewpcgc.app.batch.journal import JOURNAL_NAME
from viewpcgc.codec import Settings, decode, encode, inspect
from viewpcgc.codec.files import read_cloud


@pytest.fixture
def two_clouds(tmp_path, write_shell):
    write_shell(tmp_path / "in" / "a.ply", 8)
    write_shell(tmp_path / "in" / "sub" / "b.ply", 10)
    return BatchRequest((tmp_path / "in",), tmp_path / "out", jobs=1)


def statuses(request, on_event=lambda event: None, cancelled=lambda: False):
    return [row.status for row in run_batch(request, on_event, cancelled)]


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def report(folder):
    with (folder / "report.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_mirrors_goes_past_a_bad_file_and_decodes_back(cli, two_clouds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "in")
    (tmp_path / "in" / "=bad.ply").write_text("no cloud")
    status, _, error = cli("batch", ".", "-o", "../out", "--lossless", "-j", 1)
    assert status == 1 and error.count("\n") == 1 and "=bad.ply" in error
    assert listing(tmp_path / "out") == ["a.vpc", "report.csv", "sub/b.vpc"]
    bad, a, _ = rows = report(tmp_path / "out")
    assert (bad["input"], bad["status"]) == ("'=bad.ply", "failed")
    assert int(a["bytes"]) == (tmp_path / "out" / "a.vpc").stat().st_size
    assert not any(cell.startswith("=") for row in rows for cell in row.values())

    status, output, _ = cli("batch", "../out", "-o", "../back", "--format", "xyz", "--json", "-j", 1)
    assert status == 0 and json.loads(output)["counts"] == {"done": 2}
    original, back = read_cloud("sub/b.ply").points, read_cloud("../back/sub/b.xyz").points
    assert np.array_equal(np.unique(back, axis=0), np.unique(original, axis=0))


def test_several_alphas_and_kinds_of_output(two_clouds, tmp_path):
    request = replace(
        two_clouds, inputs=(tmp_path / "in" / "a.ply",), alphas=(0.5, 6), outputs=("vpc", "ply", "figure")
    )
    assert statuses(request) == ["done", "done"]
    assert [float(row["alpha"]) for row in report(request.output)] == [0.5, 6]
    for column in ("d1_psnr", "d2_psnr", "luma_psnr", "view_psnr"):
        low, high = (float(row[column]) for row in report(request.output))
        assert low < high
    for alpha in (0.5, 6):
        data = (request.output / f"a_alpha{alpha}.vpc").read_bytes()
        assert data == encode(read_cloud(request.inputs[0]), alpha=alpha)
        assert np.array_equal(read_cloud(request.output / f"a_alpha{alpha}.ply").points, decode(data).points)
        assert (request.output / f"a_alpha{alpha}.png").read_bytes().startswith(b"\x89PNG")


def test_cancel_then_resume(two_clouds):
    events = []
    first_is_done = lambda: any(isinstance(event, Finished) for event in events)  # noqa: E731
    assert statuses(two_clouds, events.append, first_is_done) == ["done", "cancelled"]
    assert [type(event) for event in events[:2]] == [Planned, Advanced]
    assert listing(two_clouds.output) == ["a.vpc", "report.csv"]
    before, written = report(two_clouds.output)[0], (two_clouds.output / "a.vpc").stat().st_ino

    assert statuses(two_clouds) == ["skipped", "done"]
    assert (two_clouds.output / "a.vpc").stat().st_ino == written
    assert report(two_clouds.output)[0] == {**before, "status": "skipped"}


def test_cancel_stops_the_job_that_is_running(two_clouds, write_shell, monkeypatch):
    monkeypatch.setattr("viewpcgc.codec.runtime.pools.REPORT_SECONDS", 0)
    write_shell(two_clouds.inputs[0] / "a.ply", 60)
    events = []
    request = replace(two_clouds, settings=Settings(psnr=50))
    assert statuses(request, events.append, lambda: len(events) > 1) == ["cancelled", "cancelled"]
    assert listing(request.output) == ["report.csv"]


@pytest.mark.parametrize("change", ["settings", "source", "output"])
@pytest.mark.parametrize("journal_lost", [False, True])
def test_resume_never_takes_another_result_for_done(two_clouds, change, journal_lost):
    request = replace(two_clouds, inputs=(two_clouds.inputs[0] / "a.ply",))
    (source,), output = request.inputs, request.output / "a.vpc"
    assert statuses(request) == ["done"]
    if change == "settings":
        request = replace(request, settings=Settings(geometry_only=True))
    else:
        path = source if change == "source" else output
        dates, data = path.stat(), path.read_bytes()
        path.write_bytes(data[:-2] + bytes([data[-2] ^ 0xFF, data[-1] ^ 0xFF]))
        os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    if journal_lost:
        (request.output / JOURNAL_NAME).unlink()

    before = output.read_bytes()
    assert statuses(request) == ["failed"]
    assert output.read_bytes() == before
    assert statuses(replace(request, overwrite=True)) == ["done"]
    assert output.read_bytes() == encode(read_cloud(source), geometry_only=change == "settings") != before


def test_resume_after_a_kill_that_cut_the_journal(two_clouds):
    statuses(two_clouds)
    journal = two_clouds.output / JOURNAL_NAME
    journal.write_bytes(journal.read_bytes()[:-20])
    assert statuses(two_clouds) == ["skipped", "done"]
    assert statuses(two_clouds) == ["skipped", "skipped"]


def test_a_batch_that_the_first_release_began_resumes(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / "in" / f"{name}.xyz").write_bytes(b"0 0 0\n1 2 3\n")
    receipt = {
        "output": "a.vpc",
        "source": "a.xyz",
        "recipe": "e25f74d24e2150e7fdce75946efd599f70d6b93a24876bd42156174c948678bc",
        "content": "951fc6c896bd45ca166cd12d57201b7f473c62c27f131802b61764086e16f478",
        "figures": {"alpha": 2.0, "points": 2, "bytes": 24},
    }
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / JOURNAL_NAME).write_text(json.dumps(receipt))
    (tmp_path / "out" / "a.vpc").write_bytes(bytes.fromhex("565043012d1f5e308b020810f208180102021648e04e2155"))
    (tmp_path / "out" / "report.csv").write_text(
        "input,alpha,status,outputs,points,source_bytes,bytes,bpp,geometry_bpp,d1_psnr,voxel_size,error_bound,"
        "seconds,message\n"
    )
    request = BatchRequest((tmp_path / "in",), tmp_path / "out", Settings(alpha=2.0), jobs=1)
    assert statuses(request) == ["skipped", "done"]
    assert statuses(replace(request, settings=Settings(alpha=2.0, units="m"))) == ["failed", "failed"]


def test_a_batch_into_its_own_folder_spares_its_sources(two_clouds):
    (folder,) = two_clouds.inputs
    request = replace(two_clouds, output=folder, outputs=("vpc", "ply"), overwrite=True)
    before = (folder / "a.ply").read_bytes()
    assert statuses(request) == ["done", "done"]
    files = listing(folder)
    assert statuses(request) == ["skipped", "skipped"]
    assert (folder / "a.ply").read_bytes() == before and listing(folder) == files


def test_a_users_own_report_is_kept(two_clouds):
    two_clouds.output.mkdir()
    (two_clouds.output / "report.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="report.csv"):
        statuses(two_clouds)
    assert (two_clouds.output / "report.csv").read_text() == "mine"


def test_frames_share_one_grid(tmp_path, write_shell):
    for number, (scale, shift) in enumerate([(0.011, 0.3), (0.013, -0.1234)]):
        write_shell(tmp_path / "in" / f"{number}.ply", 10, scale, shift)
    (tmp_path / "in" / "2.ply").write_text("no cloud")
    settings = Settings(lossless=True, bits=7)
    request = BatchRequest((tmp_path / "in",), tmp_path / "out", settings, shared_grid=True, jobs=1)
    assert statuses(request) == ["done", "done", "failed"]
    files = [(tmp_path / "out" / f"{number}.vpc").read_bytes() for number in range(2)]
    (step,) = {inspect(data).voxel_size for data in files}
    points = np.concatenate([decode(data).points for data in files])
    indices = (points - points[0]) / step
    assert np.allclose(indices, np.rint(indices), atol=1e-3)


def test_processes_write_the_same_bytes_and_outlive_a_killed_worker(two_clouds, write_shell):
    (folder,) = two_clouds.inputs
    write_shell(folder / "sub" / "c.ply", 6)
    others, started, killed = set(multiprocessing.active_children()), set(), []

    def kill_a_worker_once_both_run(event):
        if isinstance(event, Advanced):
            started.add(event.index)
        if len(started) == 2 and not killed:
            killed.append((set(multiprocessing.active_children()) - others).pop())
            killed[0].kill()

    rows = run_batch(replace(two_clouds, jobs=2), kill_a_worker_once_both_run, lambda: False)
    assert sorted(row.status for row in rows) == ["done", "done", "failed"]
    assert any("killed" in row.message for row in rows)
    assert (two_clouds.output / "sub" / "c.vpc").read_bytes() == encode(read_cloud(folder / "sub" / "c.ply"))
    assert set(multiprocessing.active_children()) <= others


def test_a_dask_cluster_runs_resumes_and_cancels(cli, two_clouds, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in" / "z.ply").write_text("no cloud")
    status, output, _ = cli("batch", "in", "-o", "out", "--scheduler", cluster.scheduler_address, "--json")
    assert (status, json.loads(output)["counts"]) == (1, {"done": 2, "failed": 1})
    assert cluster.scheduler.n_tasks == 3
    assert (tmp_path / "out" / "a.vpc").read_bytes() == encode(read_cloud("in/a.ply"))

    request, events = replace(two_clouds, scheduler=cluster.scheduler_address), []
    assert statuses(request, events.append) == ["skipped", "skipped", "failed"]
    assert {event.index for event in events if isinstance(event, Finished)} == {0, 1, 2}

    monkeypatch.setattr("viewpcgc.codec.runtime.cluster.STOP_SECONDS", 0.2)
    cluster.scale(0)
    cluster.sync(cluster._correct_state)
    answers = iter([False])
    assert statuses(request, cancelled=lambda: next(answers, True)) == ["cancelled"] * 3
