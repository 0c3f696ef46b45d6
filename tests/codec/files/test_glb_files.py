import json
import struct

import numpy as np
import pytest
import trimesh

from viewpcgc.codec import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.files.crs_units import get_units

POINTS = np.array([[1, 2, 3], [4, -5, 6], [7, 8, -9.5]], "f4")
COMPONENT_TYPES = {"uint8": 5121, "uint16": 5123, "float32": 5126}
ACCESSOR_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


@pytest.fixture
def read_glb(tmp_path):
    """Reads a GLB with one point primitive. Each array in the arguments becomes an accessor."""

    def read(attributes=None, primitive=None, mesh=None, node=None, other_nodes=(), **entries):
        accessors, views, buffer = [], [], bytearray()

        def add_accessor(values):
            layout = {"componentType": COMPONENT_TYPES[values.dtype.name], "type": ACCESSOR_TYPES[values[0].size]}
            accessors.append({"bufferView": len(views), "count": len(values)} | layout)
            views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": values.nbytes})
            buffer.extend(values.tobytes() + bytes(-values.nbytes % 4))
            return len(accessors) - 1

        primitive = {"mode": 0, "attributes": {"POSITION": POINTS} | (attributes or {})} | (primitive or {})
        nodes = [{"mesh": 0} | (node or {}), *other_nodes]
        document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": list(range(len(nodes)))}], "nodes": nodes}
        document |= {"meshes": [{"primitives": [primitive]} | (mesh or {})]} | entries
        document = json.loads(json.dumps(document, default=add_accessor))
        text = json.dumps(document | {"accessors": accessors, "bufferViews": views, "buffers": [{}]}).encode()
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN") + buffer
        (tmp_path / "a.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
        return read_cloud(tmp_path / "a.glb")

    return read


def test_splat_attributes_give_colour_and_properties(read_glb):
    values = {"SH_DEGREE_0_COEF_0": np.tile(np.float32([0.98, 0.438, -0.91]), (3, 1)), "OPACITY": POINTS[:, 0] / 8}
    cloud = read_glb({f"KHR_gaussian_splatting:{name}": values[name] for name in values})
    assert cloud.colours[0].tolist() == [198, 159, 62]
    assert cloud.properties["opacity"].tolist() == [0.125, 0.5, 0.875]
    assert (len(cloud.properties), cloud.left_out) == (4, [])


def test_custom_attributes_are_kept_and_replace_no_coordinate(read_glb):
    cloud = read_glb({"_Z": np.float32([9, 9, 9]), "VENDOR_thing:LEVEL": np.uint8([1, 2, 3])})
    assert np.array_equal(cloud.points, POINTS)
    assert [values.tolist() for values in cloud.properties.values()] == [[9, 9, 9], [1, 2, 3]]


def test_opacity_and_colour_finer_than_bytes_are_kept(read_glb):
    cloud = read_glb({"COLOR_0": np.float32([[0.2, 0.2, 0.2, 0.5], [0.2001, 0.2, 0.2, 1], [0, 0, 0, 1]])})
    assert cloud.properties["alpha"].tolist() == [0.5, 1, 1]
    assert len(set(cloud.properties["red"])) == 3


def test_each_instance_is_a_copy_under_the_nodes_transform(read_glb):
    instances = {"TRANSLATION": np.float32([[10, 0, 0], [20, 0, 0]]), "SCALE": np.float32([[1, 1, 1], [2, 2, 2]])}
    node = {"scale": [3, 3, 3], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": instances}}}
    assert np.array_equal(read_glb(node=node).points, 3 * np.vstack([POINTS + (10, 0, 0), 2 * POINTS + (20, 0, 0)]))


def test_a_cesium_centre_is_added_in_double_precision(read_glb):
    cloud = read_glb(extensions={"CESIUM_RTC": {"center": [6378137.125, 0, 0]}}, extensionsRequired=["CESIUM_RTC"])
    assert cloud.points[:, 0].tolist() == [6378138.125, 6378141.125, 6378144.125]


def test_an_unknown_extension_is_refused_if_required_and_named_if_used(read_glb):
    with pytest.raises(CloudError, match="requires the extension VENDOR_warp"):
        read_glb(extensionsRequired=["VENDOR_warp"])
    cloud = read_glb(extensionsUsed=["VENDOR_warp"], animations=[{}])
    assert cloud.left_out == ["the glTF extensions VENDOR_warp", "the glTF animations"]


def test_a_point_primitives_indices_select_its_vertices(read_glb):
    assert np.array_equal(read_glb(primitive={"indices": np.uint16([2, 0])}).points, POINTS[[2, 0]])


@pytest.mark.parametrize(("node", "offset"), [({}, 0.5), ({"weights": [2]}, 2)])
def test_default_morph_weights_are_applied(read_glb, node, offset):
    cloud = read_glb(primitive={"targets": [{"POSITION": np.ones((3, 3), "f4")}]}, mesh={"weights": [0.5]}, node=node)
    assert np.array_equal(cloud.points, POINTS + offset)


def test_a_skinned_mesh_follows_its_joints_and_not_its_node(read_glb):
    inverse_binds = np.tile(np.eye(4, dtype="f4"), (2, 1, 1))
    inverse_binds[1, 3, 2] = -4
    cloud = read_glb(
        {"JOINTS_0": np.uint8([[0, 1, 0, 0]] * 3), "WEIGHTS_0": np.float32([[0.5, 0.5, 0, 0]] * 3)},
        node={"skin": 0, "translation": [100, 100, 100]},
        other_nodes=[{"translation": [2, 0, 0]}, {"translation": [0, 6, 0]}],
        skins=[{"joints": [1, 2], "inverseBindMatrices": inverse_binds}],
    )
    assert np.array_equal(cloud.points, POINTS + (1, 3, -2))


@pytest.mark.parametrize(
    ("metadata", "viewed"),
    [
        ({"units": "ft"}, POINTS[:, [0, 2, 1]] * (0.3048, 0.3048, -0.3048)),
        ({"units": "m, with z in ft", "crs": "EPSG:26918"}, POINTS[:, [0, 2, 1]] * (1, 0.3048, -1)),
        ({"units": "mm"}, POINTS / 1000),
        ({"units": "m", "up_axis": "y"}, POINTS),
        ({}, POINTS),
    ],
)
def test_viewers_get_metres_with_y_up_and_the_reader_gets_the_source(tmp_path, metadata, viewed):
    assert write_cloud(tmp_path / "a.glb", PointCloud(POINTS.astype(float), metadata=metadata)) == []
    assert trimesh.load_scene(tmp_path / "a.glb").dump()[0].vertices == pytest.approx(viewed)
    copy = read_cloud(tmp_path / "a.glb")
    assert np.array_equal(copy.points, POINTS)
    assert get_units(copy.metadata) == get_units(metadata)
