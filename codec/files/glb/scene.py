"""Where a glTF scene puts each mesh: by its nodes, its instances or its skin."""

from typing import Any

import numpy as np

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.glb.asset import GlbAsset
from viewpcgc.codec.files.scans import make_pose_matrix

INSTANCING_EXTENSION = "EXT_mesh_gpu_instancing"
INSTANCE_DEFAULTS = {"ROTATION": (0, 0, 0, 1), "TRANSLATION": (0, 0, 0), "SCALE": (1, 1, 1)}


def compute_node_poses(nodes: list[dict[str, Any]], roots: list[int]) -> dict[int, np.ndarray]:
    """The global transform of each node under `roots`, in depth-first order."""
    poses: dict[int, np.ndarray] = {}
    stack = [(index, np.eye(4)) for index in reversed(roots)]
    while stack:
        index, parent = stack.pop()
        if index in poses:
            raise CloudError(f"the GLB file is corrupt: its nodes do not form a tree, as node {index} occurs twice")
        node = nodes[index]
        if "matrix" in node:
            local = np.array(node["matrix"], float).reshape(4, 4).T
        else:
            local = _compose_pose(*(node.get(name.lower(), value) for name, value in INSTANCE_DEFAULTS.items()))
        poses[index] = parent @ local
        stack += [(child, poses[index]) for child in reversed(node.get("children", []))]
    return poses


def get_instance_attributes(node: dict[str, Any]) -> dict[str, int]:
    return node.get("extensions", {}).get(INSTANCING_EXTENSION, {}).get("attributes", {})


def count_instances(asset: GlbAsset, node: dict[str, Any]) -> int:
    return max(map(asset.get_count, get_instance_attributes(node).values()), default=1)


def compute_instance_poses(asset: GlbAsset, node: dict[str, Any], node_pose: np.ndarray) -> list[np.ndarray]:
    attributes, count = get_instance_attributes(node), count_instances(asset, node)
    transforms: list[Any] = [
        asset.read_accessor(attributes[name], allow_empty=True) if name in attributes else [default] * count
        for name, default in INSTANCE_DEFAULTS.items()
    ]
    return [node_pose @ _compose_pose(*transform) for transform in zip(*transforms, strict=True)]


def compute_skin_poses(
    asset: GlbAsset, skin: dict[str, Any], node_poses: dict[int, np.ndarray], attributes: dict[str, np.ndarray]
) -> np.ndarray:
    """Each vertex's transform, N×4×4. Removes the joints and weights from `attributes`."""
    joint_poses = np.array([node_poses[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        inverse_binds = asset.read_accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        joint_poses = joint_poses @ inverse_binds[: len(joint_poses)]
    poses = np.zeros((len(attributes["POSITION"]), 4, 4))
    for name in [name for name in attributes if name.startswith("JOINTS_")]:
        joints, weights = attributes.pop(name), attributes.pop(name.replace("JOINTS", "WEIGHTS"))
        for joint, weight in zip(joints.T, weights.T, strict=True):
            poses += weight[:, None, None] * joint_poses[joint]
    return poses


def _compose_pose(rotation: Any, translation: Any, scale: Any) -> np.ndarray:
    return make_pose_matrix(rotation, translation) * (*scale, 1)
