"""The vertices of a GLB file's default scene, at their positions in it."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError, TooLargeError
from viewpcgc.codec.files.columns import Columns, assemble_cloud, check_point_count, format_count
from viewpcgc.codec.files.glb import scene
from viewpcgc.codec.files.glb.asset import GlbAsset
from viewpcgc.codec.files.glb.attributes import SPLAT_EXTENSION, convert_to_columns, read_attributes
from viewpcgc.codec.files.glb.gltf import GENERATOR, POINTS_MODE, SOURCE_FRAME_NODE, UNLIT_EXTENSION
from viewpcgc.codec.files.scans import apply_pose, join_scans
from viewpcgc.codec.runtime.memory import require_memory

_TRIANGLES_MODE = 4
_CENTRE_EXTENSION = "CESIUM_RTC"
_IMPLEMENTED_EXTENSIONS = (
    *("KHR_mesh_quantization", UNLIT_EXTENSION, _CENTRE_EXTENSION),
    *(scene.INSTANCING_EXTENSION, SPLAT_EXTENSION),
)
# These extend only materials, textures and lights, so they cannot change a vertex.
_APPEARANCE_PREFIXES = ("KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_")
_CONSUMED_KEYS = (
    *("asset", "scene", "scenes", "nodes", "meshes", "accessors", "bufferViews", "buffers", "materials"),
    *("textures", "images", "samplers", "extensions", "extensionsUsed", "extensionsRequired"),
)
# Attributes that hold directions or lengths in the mesh's own frame.
_LOCAL_FRAME_SUFFIXES = ("TANGENT", "ROTATION", "SCALE")


def read(path: Path) -> PointCloud:
    try:
        return _read_asset(GlbAsset.parse(memoryview(path.read_bytes())))
    except CloudError, TooLargeError:
        raise
    except (struct.error, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise CloudError(f"the GLB file is truncated or corrupt ({type(error).__name__}: {error})") from error


def _read_asset(asset: GlbAsset) -> PointCloud:
    document, left_out = asset.document, list[str]()
    for name in document.get("extensionsRequired", []):
        if name not in _IMPLEMENTED_EXTENSIONS and not name.startswith(_APPEARANCE_PREFIXES):
            raise CloudError(f"the file requires the extension {name}, which is not supported; export it without that")
    nodes, roots = _find_scene(document)
    poses = scene.compute_node_poses(nodes, roots)
    mesh_nodes = {index: nodes[index] for index in poses if "mesh" in nodes[index]}
    primitives = {index: _list_primitives(document["meshes"][node["mesh"]]) for index, node in mesh_nodes.items()}
    point_count = sum(
        scene.count_instances(asset, node) * asset.get_count(_get_point_accessor(primitive))
        for index, node in mesh_nodes.items()
        for primitive in primitives[index]
    )
    check_point_count(point_count)
    require_memory(point_count * 72, f"reading {point_count:,} points")

    parts = [
        part
        for index, node in mesh_nodes.items()
        for primitive in primitives[index]
        for part in _read_primitive(asset, node, primitive, poses[index], poses, left_out)
    ]
    columns = join_scans(parts, left_out)
    if centre := document.get("extensions", {}).get(_CENTRE_EXTENSION, {}).get("center"):
        columns |= {name: columns[name] + np.float64(offset) for name, offset in zip("xyz", centre, strict=True)}
    left_out = [*_describe_unread_content(asset, list(mesh_nodes.values())), *dict.fromkeys(left_out)]
    return assemble_cloud(columns, _read_metadata(document["asset"]), left_out)


def _find_scene(document: dict[str, Any]) -> tuple[list[dict[str, Any]], list[int]]:
    """The nodes and the default scene's roots. Without a scene, each mesh stands once, untransformed."""
    if not document.get("scenes"):
        mesh_count = len(document.get("meshes", []))
        return [{"mesh": index} for index in range(mesh_count)], list(range(mesh_count))
    nodes, roots = document.get("nodes", []), document["scenes"][document.get("scene", 0)].get("nodes", [])
    if document["asset"].get("generator") == GENERATOR and nodes[roots[0]].get("name") == SOURCE_FRAME_NODE:
        return nodes, [*nodes[roots[0]]["children"], *roots[1:]]
    return nodes, roots


def _list_primitives(mesh: dict[str, Any]) -> list[dict[str, Any]]:
    """One primitive for each distinct set of vertices, which a mesh's primitives may share."""
    primitives = (primitive for primitive in mesh["primitives"] if "POSITION" in primitive["attributes"])
    distinct: dict[tuple[int, int], dict[str, Any]] = {}
    for primitive in primitives:
        key = primitive["attributes"]["POSITION"], _get_point_accessor(primitive)
        distinct[key] = primitive | {
            "attributes": distinct.get(key, {}).get("attributes", {}) | primitive["attributes"]
        }
    return list(distinct.values())


def _get_point_accessor(primitive: dict[str, Any]) -> int:
    """The accessor with an entry for each point: a point primitive's indices, or else the positions."""
    positions = primitive["attributes"]["POSITION"]
    return primitive.get("indices", positions) if primitive.get("mode") == POINTS_MODE else positions


def _read_primitive(
    asset: GlbAsset,
    node: dict[str, Any],
    primitive: dict[str, Any],
    node_pose: np.ndarray,
    node_poses: dict[int, np.ndarray],
    left_out: list[str],
) -> list[Columns]:
    """The primitive's points, once for each instance."""
    weights = node.get("weights", asset.document["meshes"][node["mesh"]].get("weights", []))
    attributes = read_attributes(asset, primitive, weights)
    if (accessor := _get_point_accessor(primitive)) != primitive["attributes"]["POSITION"]:
        rows = asset.read_raw_accessor(accessor)[:, 0]
        if len(np.unique(rows)) < len(attributes["POSITION"]):
            left_out.append("the vertices that a point primitive's indices omit")
        attributes = {name: values[rows] for name, values in attributes.items()}
    if "skin" in node and "JOINTS_0" in attributes:
        poses = [scene.compute_skin_poses(asset, asset.document["skins"][node["skin"]], node_poses, attributes)]
    else:
        poses = scene.compute_instance_poses(asset, node, node_pose)

    if primitive.get("targets"):
        left_out.append("the morph targets, of which the default weights are applied")
    if names := [name for name in scene.get_instance_attributes(node) if name not in scene.INSTANCE_DEFAULTS]:
        left_out.append(f"the instance attributes {', '.join(names)}")
    names = [name for name in attributes if name.endswith(_LOCAL_FRAME_SUFFIXES)]
    if names and any((pose[..., :3, :3] != np.eye(3)).any() for pose in poses):
        left_out.append(f"the node's rotation and scale for {', '.join(names)}, which stay in the mesh's frame")
    columns = convert_to_columns(attributes, primitive)
    return [apply_pose(columns, pose) for pose in poses]


def _describe_unread_content(asset: GlbAsset, mesh_nodes: list[dict[str, Any]]) -> list[str]:
    document, face_count, has_other_topology = asset.document, 0, False
    for node in mesh_nodes:
        for primitive in document["meshes"][node["mesh"]]["primitives"]:
            mode = primitive.get("mode", _TRIANGLES_MODE)
            has_other_topology |= mode not in (POINTS_MODE, _TRIANGLES_MODE)
            if mode == _TRIANGLES_MODE and "POSITION" in primitive["attributes"]:
                corner_count = asset.get_count(primitive.get("indices", primitive["attributes"]["POSITION"]))
                face_count += scene.count_instances(asset, node) * (corner_count // 3)
    unused_count = len(document.get("meshes", [])) - len({node["mesh"] for node in mesh_nodes})
    base_colours = (material.get("pbrMetallicRoughness", {}) for material in document.get("materials", []))
    extensions = [name for name in document.get("extensionsUsed", []) if name not in _IMPLEMENTED_EXTENSIONS]
    descriptions = {
        format_count(face_count, "face"): face_count,
        "the lines, triangle strips or fans": has_other_topology,
        "the texture": document.get("textures") or document.get("images"),
        "the materials' colours": any(colour.get("baseColorFactor", [1] * 4) != [1] * 4 for colour in base_colours),
        f"the meshes outside the default scene ({unused_count:,})": unused_count,
        f"the glTF extensions {', '.join(extensions)}": extensions,
        **{f"the glTF {key}": value for key, value in document.items() if key not in _CONSUMED_KEYS},
    }
    return [description for description, applies in descriptions.items() if applies]


def _read_metadata(asset_entry: dict[str, Any]) -> dict[str, Any]:
    if asset_entry.get("generator") == GENERATOR:
        extras = asset_entry.get("extras", {})
        return {key: extras[key] for key in ("units", "degrees", "crs", "up_axis") if extras.get(key)}
    comments = {"comments": [f"Copyright: {asset_entry['copyright']}"]} if asset_entry.get("copyright") else {}
    return {"units": "m", "up_axis": "y"} | comments
