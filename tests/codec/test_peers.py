import pytest

from viewpcgc.app.anchors import (
    get_dataset,
    get_geometry_curves,
    get_lossless_rates,
    get_whole_file_curves,
    read_anchor_table,
)
from viewpcgc.codec.metrics import bd_rate


def test_curves_are_found_by_name_or_path():
    curves = get_geometry_curves("data/8iVFB/longdress_vox10_1300.ply", "d1_psnr")
    assert curves == get_geometry_curves("longdress_vox10_1300", "d1_psnr")
    assert curves["SparsePCGC"][0] == (0.01698, 63.313)
    assert all(curve == sorted(curve) and curve[-1][1] < 100 for curve in curves.values())


def test_another_frame_or_cloud_has_no_curves():
    assert (
        get_geometry_curves("longdress_vox10_1301.ply", "d1_psnr") == get_whole_file_curves("scan.las", "d1_psnr") == {}
    )
    assert get_dataset("model.ply") is None


def test_mvub_is_known_in_its_own_layout():
    path = "MVUB/andrew9/ply/frame0000.ply"
    assert get_dataset(path) == "MVUB"
    assert get_lossless_rates(path)["G-PCC v23 octree (measured)"] == 0.9841


def test_streams_tuned_for_one_metric_stay_apart():
    d1, d2 = (get_geometry_curves("longdress_vox10_1300", metric)["GeoCNNv2"] for metric in ("d1_psnr", "d2_psnr"))
    assert (len(d1), d1[0], len(d2), d2[0]) == (5, (0.18997, 69.909), 5, (0.18997, 73.631))


def test_unicorn_v3_is_about_a_quarter_below_sparsepcgc():
    curves = get_geometry_curves("loot_vox10_1200", "d1_psnr")
    assert bd_rate(curves["SparsePCGC"], curves["Unicorn v3"]) == pytest.approx(-0.26, abs=0.03)


@pytest.mark.parametrize("name", ["published_rd", "published_lossless", "paper_times"])
def test_every_published_figure_has_a_source(name):
    assert all(row["source"] for row in read_anchor_table(name))
