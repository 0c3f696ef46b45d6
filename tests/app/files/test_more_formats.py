import csv
import json
import struct
from pathlib import Path

import numpy as np
import pye57
import pytest
import trimesh
from pye57 import libe57

from viewpcgc.codec import PointCloud
from viewpcgc.codec.files import read_cloud, write_cloud

POINTS = np.array([[1, 2, 3], [4, -5, 6], [7, 8, -9.5]])
COLOURS = np.array([[0, 1, 2], [10, 128, 200], [253, 254, 255]], np.uint8)
TURNED = POINTS[:, [1, 0, 2]] * (-1, 1, 1) + (100, 200, 300)  # A quarter turn about z, and a shift.
QUARTER_TURN = np.array([[0, -1, 0, 100], [1, 0, 0, 200], [0, 0, 1, 300], [0, 0, 0, 1]])


def save_e57():
    columns = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T.copy(), strict=True))
    colours = dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOURS.T.copy(), strict=True))
    with pye57.E57("scan.e57", "w") as file:
        file.write_scan_raw(columns | colours)
        file.write_scan_raw(
            columns | colours | {"cartesianInvalidState": np.array([0, 0, 0], "b")},
            rotation=np.array([0.5**0.5, 0, 0, 0.5**0.5]),
            translation=QUARTER_TURN[:3, 3].astype(float),
        )
    return "scan.e57"


def save_ptx():
    rows = ["0 0 0 0.5 0 0 0", *(" ".join(map(str, [*p, 0.25, *c])) for p, c in zip(POINTS, COLOURS, strict=True))]
    lines = []
    for pose in (np.eye(4), QUARTER_TURN):
        lines += ["2", "2", *(" ".join(map(str, row)) for row in (*pose.T[[3, 0, 1, 2], :3], *pose.T)), *rows]
    Path("scan.ptx").write_text("\n".join(lines) + "\n")
    return "scan.ptx"


def save_obj():
    vertices = np.hstack([np.vstack([POINTS, TURNED]), np.tile(COLOURS / 255, (2, 1))])
    rows = "".join("v {} {} {} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in vertices)
    Path("scan.obj").write_text(f"# made for a test\no scan\n{rows}vt 0 0\nvt 1 1\nf 1/1 2/1 3/1\nf 1/2 2/2 4/2\n")
    return "scan.obj"


def save_glb():
    scene = trimesh.Scene(trimesh.PointCloud(POINTS, COLOURS))
    scene.add_geometry(
        trimesh.Trimesh(POINTS, [[0, 1, 2]], vertex_colors=COLOURS, process=False), transform=QUARTER_TURN
    )
    scene.export("scan.glb")
    return "scan.glb"


def save_kitti():
    np.column_stack([POINTS, [0, 0.5, 0.25]]).astype("<f4").tofile("scan.bin")
    return "scan.bin"


def in_order(points, *others):
    return np.hstack([points, *others])[points[:, 0].argsort()]


@pytest.mark.parametrize(
    ("save", "named"),
    [(save_e57, "2 scans"), (save_ptx, "2 points without a return"), (save_obj, "2 faces"), (save_glb, "1 face")],
)
def test_every_scan_arrives_in_its_pose(restore, save, named):
    assert named in "; ".join(restore(save(), "out.ply"))
    cloud, expected = read_cloud("out.ply"), in_order(np.vstack([POINTS, TURNED]), np.tile(COLOURS, (2, 1)))
    assert in_order(cloud.points, cloud.colours) == pytest.approx(expected, abs=1e-9)


def test_e57_with_16_bit_colour_and_spherical_points(ask):
    fields = {"sphericalRange": [2, 9], "sphericalAzimuth": [np.pi / 2, 0], "sphericalElevation": [0, 0]}
    integers = {"sphericalInvalidState": [0, 2], "colorRed": [40000, 0], "colorGreen": [3, 0], "colorBlue": [65535, 0]}
    with pye57.E57("scan.e57", "w") as file:
        image, buffers = file.image_file, libe57.VectorSourceDestBuffer()
        prototype, scan = libe57.StructureNode(image), libe57.StructureNode(image)
        arrays = {name: np.array(values, float) for name, values in (fields | integers).items()}
        for name, values in arrays.items():
            prototype.set(name, libe57.FloatNode(image) if name in fields else libe57.IntegerNode(image, 0, 0, 65535))
            buffers.append(libe57.SourceDestBuffer(image, name, values, 2, True, True))
        scan.set("points", libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True)))
        file.data3d.append(scan)
        writer = scan["points"].writer(buffers)
        writer.write(2)
        writer.close()
    facts = ask("info", "scan.e57")
    assert (facts["low"], facts["units"]) == (pytest.approx([0, 2, 0]), "m")
    assert facts["left_out"] == ["1 point that the file marks as invalid"]
    assert read_cloud("scan.e57").colours.tolist() == [[40000, 3, 65535]]


def test_kitti_and_nuscenes_scans_are_told_from_other_binaries(ask):
    rows = np.column_stack([np.tile(POINTS, (4, 1)), np.arange(12), np.arange(12) % 4])
    rows.astype("<f4").tofile("sweep.bin")
    assert list(ask("info", "sweep.bin")["fields"]) == ["intensity", "ring"]
    assert ask("info", save_kitti())["low"] == POINTS.min(axis=0).tolist()
    Path("weights.bin").write_bytes(np.random.default_rng(0).bytes(4000))
    assert ask("batch", ".", "-o", "out", "-j", 1)["ignored"] == ["weights.bin"]


@pytest.mark.parametrize("save", [save_e57, save_ptx, save_obj, save_glb, save_kitti])
def test_a_bad_file_is_refused_by_name_and_cause(refusal, save):
    path = Path(save())
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"v 4") + 6] if path.suffix == ".obj" else data[: len(data) * 4 // 5])
    assert "truncated" in refusal(path.name)
    path.write_bytes(b"<html>Not found</html>\n" * 16)
    assert path.suffix[1:].replace("bin", "kitti") in refusal(path.name).lower().removeprefix(f"viewpcgc: {path}")


def test_a_glb_with_compressed_vertices_is_refused(refusal):
    text = json.dumps({"extensionsRequired": ["KHR_draco_mesh_compression"]}).encode()
    Path("scan.glb").write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text)
    assert "KHR_draco_mesh_compression" in refusal("scan.glb")


def test_a_written_glb_keeps_a_surveys_place_and_colours(ask, restore):
    points = np.arange(256)[:, None] * (0.013, 0.021, 0.002) + (431250.46, 5411885.8, 212.394)
    colours = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)
    write_cloud("scan.ply", PointCloud(points, colours, {"feature": np.ones(256)}, {"comments": ["EPSG:2263"]}))
    assert "properties: feature" in restore("scan.ply", "out.glb")
    (viewed,) = trimesh.load_scene("out.glb").dump()
    grey = in_order(viewed.vertices, viewed.colors)[128, 3]
    assert in_order(viewed.vertices)[:, 0] == pytest.approx(points[:, 0] * 1200 / 3937, abs=1e-6)
    assert grey == 55  # In linear light.
    cloud = read_cloud("out.glb")
    assert in_order(cloud.points, cloud.colours) == pytest.approx(np.hstack([points, colours]), abs=1e-6)
    assert ask("info", "out.glb")["units"] == "us-ft"


def test_info_describes_any_cloud(cli):
    points = np.indices((4, 3, 2)).reshape(3, -1).T.repeat(2, axis=0) * 0.5
    write_cloud("scan.ply", PointCloud(points, points.astype("u1"), {"class": np.ones(48, "u1")}))
    lines = [" ".join(line.split()) for line in cli("info", "scan.ply")[1].splitlines()]
    assert lines[1:4] == ["points 48", "extent 1.5 × 1 × 0.5", "x 0 to 1.5"]
    assert lines[6:] == ["spacing 0.5", "units unknown", "CRS none", "fields colour (uint8), class (uint8)"]


def test_real_e57_and_ptx_files(ask, shared_data):
    rows = list(csv.DictReader((shared_data / "more_formats/SOURCES.csv").read_text().splitlines()))
    found = {row["file"]: ask("info", shared_data / "more_formats" / row["file"])["points"] for row in rows}
    assert rows and found == {row["file"]: int(row["points"]) for row in rows}
