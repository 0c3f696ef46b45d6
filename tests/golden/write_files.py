"""Writes the golden files that are missing, with whichever ViewPCGC is installed: `python -m tests.golden.write_files`.

A case is a cloud, or a list of frames, and its settings, among which `constants` may change the encoder's.
Those of `format_1` were written by 0.1.0, and those of `format_2` by 0.2.0.
"""

import json
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from viewpcgc.codec import Camera, PointCloud, encode, encode_sequence
from viewpcgc.codec.cloud import NORMAL_NAMES
from viewpcgc.codec.container.description import _PHRASES
from viewpcgc.codec.sparse.morton import to_keys

from .fingerprint import FILES, HASHES, fingerprint_file

LOSSLESS = {"lossless": True}


def format_1():
    return modes() | octree_levels() | exact_values() | colours() | properties()


def format_2():
    along = np.arange(50_000)  # More than a block of parents.
    wire = np.stack([9 * along, along // 50, 200 + 25 * np.sin(along / 900)], 1) // 1
    dust = np.random.default_rng(6).integers((450_000, 700, 400), size=(500, 3))
    constants = {"geometry.exact_tiles.LARGE_TILE": 1, "geometry.exact_tiles._MAX_LOSS": 0.1}
    return {
        "sparse_levels": (np.vstack([wire, dust]) / 100, LOSSLESS | {"constants": constants}),
        "pulses": (pulses(), LOSSLESS),
        "timed_pulses": (timed(pulses()), LOSSLESS),
        "nearby_values": (measured_ground(), LOSSLESS),
        **learned_colours(),
    }


def format_3():
    """One file for each stream kind and each layout, from the cases of the earlier formats."""
    cases = format_1() | format_2()
    names = ("tiles", "patched", "far_outlier", "lossless_survey", "sparse_levels", "timed_pulses", "favoured_view")
    return (
        {f"format_3_{name}": cases[name] for name in names}
        | create_normal_cases()
        | create_fast_preset_cases()
        | create_order_cases(cases)
    )


def create_order_cases(earlier):
    """One file for each kind of reference order. Two swapped rows give each stream some jumps."""
    voxels = np.unique(np.rint(9 * bumpy_sphere(np.random.default_rng(11)) + 12), axis=0)
    times = np.random.default_rng(12).permutation(len(voxels))
    angles = np.sqrt(2.0 * np.arange(1500))
    clouds = {
        "decoded": PointCloud(voxels[times]),
        "time": PointCloud(
            voxels[times], properties={"time": np.arange(len(times)) // 2, "return_number": np.arange(len(times)) % 2}
        ),
        "lexicographic": PointCloud(voxels[np.lexsort(voxels.T[[0, 2, 1]])]),
        "morton": PointCloud(voxels[np.argsort(to_keys((voxels - voxels.min(axis=0))[:, ::-1]))] - 5),
        "trajectory": PointCloud(
            np.column_stack([angles * np.cos(angles), angles * np.sin(angles), 0 * angles]).round(1)
        ),
    }
    for cloud in clouds.values():
        cloud.points[[5, 500]] = cloud.points[[500, 5]]
    cases = {f"order_{name}": (cloud, {"keep_order": True}) for name, cloud in clouds.items()}
    tiled = {"keep_order": True, "max_error": 1, "constants": {"geometry.exact_tiles.TILE_POINTS": 600}}
    return cases | {
        "order_scan": (earlier["pulses"][0], {"keep_order": True}),
        "order_tiles": (clouds["trajectory"], tiled),
    }


def create_fast_preset_cases():
    """Each part of the fast model: the octree network, both lossy networks at every stride, and the offset heads."""
    surface = bumpy_sphere(np.random.default_rng(11))
    voxels, fast = np.unique(np.rint(30 * surface + 40), axis=0), {"preset": "fast"}
    return {
        **{f"fast_alpha_{alpha}": (voxels, fast | {"alpha": alpha, "offsets": alpha > 1}) for alpha in (0.5, 2, 6, 10)},
        "fast_lossless": (voxels, fast | LOSSLESS),
    }


def create_normal_cases():
    rng = np.random.default_rng(10)
    surface = bumpy_sphere(rng)
    voxels = np.unique(np.rint(20 * surface + 26), axis=0)
    scan = np.vstack([surface[:1500], 0.02 * surface[:500], np.zeros((120, 3)), [[40, 0, 0]]]).round(3)
    noisy = (scan + rng.normal(0, 0.05, scan.shape)) * rng.choice([1, 1, 1, -1, 3], (len(scan), 1))
    noisy[::97], noisy[::301, 1] = 0, np.nan
    smooth = (voxels - 26 + 3 * np.sin(voxels[:, ::-1] / 4)).astype(np.float32)
    smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
    return {
        "normals": (PointCloud(voxels, properties=dict(zip(NORMAL_NAMES, smooth.T))), {}),
        "irregular_normals": (
            PointCloud(scan, properties=dict(zip(NORMAL_NAMES, noisy.T))),
            LOSSLESS | {"normal_error": 0.5},
        ),
    }


def sequences():
    shell = np.unique(np.rint(9 * bumpy_sphere(np.random.default_rng(10)) + 12), axis=0)
    colours, metadata = (128 + 90 * np.sin(shell / 3)).astype(np.uint8), {"comments": ["a shared comment"]}
    frames = [PointCloud(shell + (time, 0, 0), colours, metadata=metadata) for time in range(3)]
    mixed = [frames[0], np.empty((0, 3)), frames[1], shell[:50] / 7, frames[2]]
    names = ["f_08", "f_09", "f_10", "кадр 9", "кадр 10"]
    return {
        "sequence_intra": (mixed, {"alpha": 3, "intra_period": 1, "fps": 29.97, "names": names})
    } | predicted_sequences()


def predicted_sequences():
    rng = np.random.default_rng(11)
    surface, frequencies = 26 * bumpy_sphere(rng), rng.normal(0, 0.3, (3, 12))
    waves = np.sin(surface @ frequencies)
    texture = 128 + 16 * waves.sum(1, keepdims=True) + 20 * waves[:, :3]

    def capture(shift, shear=0.0, noise=2.0):
        points = np.rint(surface + shift + shear * np.sin(surface[:, [1, 2, 0]] / 12))
        points, rows = np.unique(points, axis=0, return_index=True)
        return PointCloud(points, (texture[rows] + rng.normal(0, noise, points.shape)).clip(0, 255).astype(np.uint8))

    moving = [capture(np.array([2.4, -0.7, 1.1]) * time + 250, 0.8 * time) for time in range(6)]
    drifting = [capture(-30 - 6.0 * time) for time in range(3)]  # Each frame has another corner.
    still = [capture(40, noise=0.4) for _ in range(3)]
    tiles = {"constants": {"plan.TILE_VOXELS": 4000}}
    return {
        "sequence_predicted": (moving, {"alpha": 5}),
        "sequence_predicted_tiles": (drifting, {"alpha": 2, "colour_quality": 50} | tiles),
        "sequence_predicted_lossless": (still, LOSSLESS),
    }


def learned_colours():
    rng = np.random.default_rng(8)
    shell = np.unique(np.rint(30 * bumpy_sphere(rng) + 40), axis=0)
    floor = plan(272)  # Wavefronts of more than one chunk.
    sheet = np.column_stack([floor, np.rint(12 + 5 * np.sin(floor / 19).sum(1))])

    def painted(points, wavelength, noise, top=255, dtype=np.uint8, channels=(0, 1, 2)):
        waves = np.sin(points @ rng.normal(size=(3, 3)) / wavelength) + np.sign(np.sin(points[:, :1] / wavelength))
        shades = (0.5 + 0.2 * waves + rng.normal(0, noise, points.shape)).clip(0, 1)
        shades[points[:, 1] < 20] = 0.4
        shades[::401] = rng.random(shades[::401].shape)
        return PointCloud(points, np.rint(top * shades[:, channels]).astype(dtype))

    repeats = shell[:900].repeat(rng.choice([1, 2, 11], 900), axis=0)
    favoured = {"favour_view": True, "camera": Camera((1, -0.5, 0.3)), "constants": {"plan.TILE_VOXELS": 9000}}
    return {
        "learned_colour": (painted(shell, 4, 0.02), {"colour_quality": 45}),
        "learned_colour_in_chunks": (painted(sheet, 25, 0), {"alpha": 2, "colour_quality": 25}),
        "learned_exact_colour": (painted(shell[:3000], 6, 0.004), LOSSLESS),
        "learned_grey": (painted(shell[:2000], 4, 0.03, channels=(0, 0, 0)), LOSSLESS | {"colour_quality": 70}),
        "learned_deep_colour": (painted(shell[:700], 3, 0.2, 65535, np.uint16), LOSSLESS | {"colour_quality": 100}),
        "learned_repeats": (painted(repeats, 5, 0.02), LOSSLESS | {"colour_quality": 60}),
        "learned_exact_repeats": (painted(repeats[:900], 5, 0.02), LOSSLESS),
        "favoured_view": (painted(shell, 4, 0.02), {"alpha": 4, "colour_quality": 50} | favoured),
    }


def pulses():
    """A leaning beam that zigzags, misses pulses and jumps, over trees that give several returns."""
    rng, pulse = np.random.default_rng(7), np.arange(4600)
    pulse = pulse[rng.random(len(pulse)) > 0.02 + 0.8 * (pulse // 100 % 9 == 3)]
    pulse = pulse.repeat(rng.choice([1, 2, 3], len(pulse), p=[0.8, 0.15, 0.05]))
    height = np.where(rng.random(len(pulse)) < 0.3, rng.integers(2000, size=len(pulse)), 0)
    beam = np.outer(abs(pulse % 400 - 200), (53, 71, 0)) + np.outer(pulse, (0.3, -0.2, 0))
    beam += np.outer(height, (0.1, 0.13, 1)) + rng.normal(size=beam.shape)
    beam[::997] = rng.integers(2**29, size=beam[::997].shape)
    return las(np.rint(beam), 0.01, [0, 0, 0])


def timed(survey):
    survey.properties["gps_time"] = 4096 + np.arange(len(survey)) // 2 / 2**16
    return survey


def measured_ground():
    """Its colour puts it in format 2."""
    rng = np.random.default_rng(9)
    x, y = rng.integers(3000, size=(2, 2500))
    survey = las(np.stack([x, y, x * y // 9000], 1), 0.01, [0, 0, 0])
    shade = 40 * np.sin(x / 200) * np.cos(y / 300) + rng.laplace(size=len(x)) * 4.0 ** (x // 700) / 4
    survey.colours, survey.properties["intensity"] = np.zeros((len(x), 3), np.uint8), 3 * shade.astype(np.int16)
    return survey


def bumpy_sphere(rng):
    directions = rng.normal(size=(400_000, 3))
    x, y, z = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
    return np.stack([x, y, z], 1) * (1 + 0.12 * np.sin(7 * x) * np.cos(6 * y) + 0.04 * np.sin(17 * z))[:, None]


def plan(side):
    return np.indices((side, side)).reshape(2, -1).T


def modes():
    rng = np.random.default_rng(0)
    surface = bumpy_sphere(rng)
    voxels, scan = np.unique(np.rint(44 * surface + 56), axis=0), 7.3 * surface[:12_000] + (512_345, 5_412_345, -300)
    coloured = PointCloud(voxels, (2 * voxels).astype(np.uint8), metadata={"comments": ["frame_to_world_scale 0.18"]})
    patch_of = PointCloud(voxels[:4000], coloured.colours[:4000] + rng.integers(4, size=(4000, 3), dtype=np.uint8))
    ground = plan(64) * 90 + rng.integers(9, size=(4096, 2))
    survey = PointCloud(
        np.column_stack([ground, np.rint(200 * np.sin(ground / 700).sum(1))]) * 0.01 + (636_000, 849_000, 400),
        (257 * (ground[:, [0, 1, 0]] // 24)).astype(np.uint16),
        {
            "gps_time": 245_000 + np.arange(4096) / 70_000,
            "intensity": rng.integers(200, size=4096, dtype=np.uint16),
            "classification": (ground[:, 0] > 3000).astype(np.uint8),
            "nz": rng.choice([0.5, 1.0], 4096).astype(np.float32),
        },
        {"las": {"scales": [0.01] * 3, "offsets": [636_000, 849_000, 400]}},
    )
    shell = np.unique(np.rint(np.vstack([(105 + depth) * surface for depth in (0, 0.7)]) + 128), axis=0)
    ball = np.unique(np.rint(16 * surface + 24), axis=0)
    return {
        **{f"alpha_{alpha}": (voxels, {"alpha": alpha}) for alpha in (0.5, 2, 6, 10)},
        "no_view": (voxels, {"alpha": 2, "view": False}),
        "turned_camera": (voxels, {"alpha": 2, "camera": Camera((1, -0.5, 0.3))}),
        "grid_offsets": (voxels, {"offsets": True}),
        "high_effort": (voxels[:8000], {"alpha": 2, "high_effort": True}),
        "patched": (np.vstack([voxels, rng.integers(112, size=(20, 3))]), {"alpha": 2, "max_error": 2}),
        "tiles": (coloured, {"alpha": 2, "constants": {"plan.TILE_VOXELS": 15_000}}),
        "lossy_colour": (coloured, {}),
        "colour_in_halves": (PointCloud(shell, shell.astype(np.uint8)), {"alpha": 1}),
        "lossy_scan": (scan, {"alpha": 6}),
        "lossy_sparse": (rng.random((1500, 3)), {"alpha": 2}),
        "far_outlier": (np.vstack([voxels[:6000], [[3e9, 0, -4e9]]]), {"alpha": 2}),
        "lossless": (voxels, LOSSLESS),
        "lossless_colour": (patch_of, LOSSLESS),
        "lossless_on_a_grid": (scan, {"lossless": True, "bits": 9}),
        "lossless_doubles": (np.vstack([scan[:300], scan[:9]]), LOSSLESS),
        "lossless_floats": (surface[:500].astype(np.float32), LOSSLESS),
        "lossless_decimals": (surface[:800].round(3), LOSSLESS),
        "lossless_significant_digits": (np.char.mod("%.5g", surface[:500]).astype(float), LOSSLESS),
        "lossless_survey": (survey, {}),
        "one_point": (scan[:1], {}),
        "wide_view": (np.vstack([ball, ball + (2500, 900, 4000), 1.5 * ball // 1 + 700]), {"alpha": 3.3}),
        **{f"surface_offsets_{a}": (16.3 * surface[:40_000], {"alpha": a, "voxel_size": 1}) for a in (0.5, 2, 9)},
        "patched_offsets": (
            np.vstack([16.3 * surface[:40_000], 40 * rng.random((9, 3))]),
            {"alpha": 3, "voxel_size": 1, "max_error": 2.5},
        ),
        "every_phrase": (PointCloud(scan[:1], metadata={"comments": _PHRASES.decode().split('"')}), {}),
    }


def octree_with(*sizes):
    """Voxels whose octree has levels of just these sizes, with the children shared out evenly."""
    rng, voxels = np.random.default_rng(1), np.zeros((1, 3), np.int64)
    for size in sizes:
        counts = np.diff(np.arange(len(voxels) + 1) * size // len(voxels))
        octants = np.arange(size) - np.repeat(counts.cumsum() - counts, counts)
        octants ^= np.repeat(rng.integers(8, size=len(voxels)) * (rng.random(len(voxels)) < 0.2), counts)
        voxels = 2 * voxels.repeat(counts, axis=0) + (octants[:, None] >> (2, 1, 0) & 1)
    return voxels


def octree_levels():
    rng, floor = np.random.default_rng(2), plan(512)
    sheet = np.column_stack([floor, np.rint(30 + floor @ (0.07, 0.02) + 9 * np.sin(floor[:, 1] / 60))])
    along = np.arange(36_000)
    wires = [np.stack([along, 40 + along * k // 700, 9 * k + 30 + 25 * np.sin(along / 900)], 1) // 1 for k in (1, 3)]
    mast = np.stack([0 * along, 0 * along, along], 1)[:1500]
    dust = rng.integers((36_000, 3000, 3000), size=(60, 3))
    return {
        "wide_dense_level": (sheet, LOSSLESS),  # Over 65,536 parents: wavefronts of more than one batch.
        "wide_sparse_level": (np.vstack([*wires, mast, dust]), LOSSLESS),
        # Levels on either side of each size and fill at which the coding changes.
        "level_sizes_to_1000": (octree_with(8, 31, 127, 128, 499, 500, 999, 1000, 3222, 10_740), LOSSLESS),
        "level_sizes_to_3000": (octree_with(8, 60, 400, 2999, 3000, 4500), LOSSLESS),
    }


def las(integers, scale, offsets):
    return PointCloud(integers * scale + offsets, metadata={"las": {"scales": [scale] * 3, "offsets": offsets}})


def exact_values():
    rng = np.random.default_rng(3)
    ground = plan(136) * 32 + rng.integers(32, size=(136**2, 2))
    terrain = np.column_stack([ground, np.rint(300 * np.sin(ground / 500).sum(1))])
    rows = plan(136) @ np.array([[19.3, 4.1], [-3.7, 21.9]])
    rows += 100 * np.sin(rows[:, ::-1] / 300)
    depth_map = np.rint(np.column_stack([rows, rows @ (0.4, -0.3) + 400 * np.sin(rows / 400).sum(1)]))
    feet = np.rint(rng.integers((900, 700, 40), size=(1500, 3)) * 3.28084)
    return {
        "flat_voxels": (las(terrain, 0.01, [636_000, 849_000, 400]), LOSSLESS),
        "raster_voxels": (depth_map / 1000, LOSSLESS),
        "las_scaling": (las(rng.integers(-9000, 9000, (400, 3)), 0.00025, [515_384.8225, 4_918_360.7, 2330]), LOSSLESS),
        "patterned_gaps": (feet / 100, LOSSLESS),
        "single_decimals": (rng.normal(size=(300, 3)).round(4).astype(np.float32), LOSSLESS),
        "every_decade": (np.char.mod("%.4g", 10 ** rng.uniform(-18, 3, (200, 3))).astype(float), LOSSLESS),
        "extreme_values": (np.array([[-0.0, 5e-324, 1e300], [0.0, -1e-310, -1e300], [1, 2, 3]]), LOSSLESS),
    }


def colours():
    rng, floor = np.random.default_rng(4), plan(64)
    voxels = np.column_stack([floor, np.rint(12 + 5 * np.sin(floor / 7).sum(1))])
    waves = np.sin(voxels @ rng.normal(size=(3, 3)) / 4) + np.sign(np.sin(voxels[:, :1] / 3))
    shades = (0.5 + 0.3 * waves + rng.normal(0, 0.03, voxels.shape)).clip(0, 1)

    def painted(count, top, factor=1, dtype=np.uint16):
        return PointCloud(voxels[:count], (factor * np.rint(top * shades[:count])).astype(dtype))

    def repeated(count):
        values = np.arange(count + 1)[:, None] // (700, 1100, 9000)
        return PointCloud(np.vstack([np.zeros((count, 3)), [[1, 2, 3]]]), values.astype(np.uint8))

    ramp = np.random.default_rng(7).integers(2, size=(500, 3)) * np.geomspace(4000, 65535, 500)[:, None]
    depths = [(255, 1), (255, 256), (255, 257), (1023, 1), (4095, 1), (16383, 1), (65535, 1)]
    lossy, tree = LOSSLESS | {"colour_quality": 50}, octree_with(8, 31, 62, 94, 300)
    return {
        "colour_texture": (painted(4096, 255, dtype=np.uint8), lossy),
        **{f"colour_to_{top}_times_{factor}": (painted(100, top, factor), lossy) for top, factor in depths},
        "colour_noise": (PointCloud(voxels[:300], 65535 * rng.integers(2, size=(300, 3), dtype=np.uint16)), LOSSLESS),
        "colour_noise_ramp": (PointCloud(voxels[:500], ramp.astype(np.uint16)), LOSSLESS),
        # Levels of 31 and 32 branching nodes, and of 32,767 and 32,768.
        "colour_small_levels": (PointCloud(tree, (7 * tree).astype(np.uint8)), lossy),
        "colour_repeats_whole": (repeated(8 * 32_767 + 1), lossy),
        "colour_repeats_in_halves": (repeated(8 * 32_768), lossy),
    }


def properties():
    rng, pulse = np.random.default_rng(5), np.arange(4000)
    # A zigzag scanner that pauses, misses pulses and jumps, over trees that give several returns.
    pulse = pulse[rng.random(len(pulse)) > 0.1 + 0.6 * (pulse // 200 % 7 == 3)]
    pulse = pulse.repeat(rng.choice([1, 2, 3], len(pulse), p=[0.8, 0.15, 0.05]))
    returns = np.arange(len(pulse)) - np.searchsorted(pulse, pulse)
    height = np.where(rng.random(len(pulse)) < 0.3, rng.integers(900, size=len(pulse)), 0)
    beam = np.stack([40 * abs(pulse % 120 - 60), pulse % 2500 // 2, height], 1) + rng.integers(7, size=(len(pulse), 3))
    beam[::97] = rng.integers(2400, size=beam[::97].shape)
    survey = las(beam, 0.01, [0, 0, 0])
    survey.properties.update(
        gps_time=4096 + (pulse + 500 * (pulse // 900)) / 2**16,
        return_number=(returns + 1).astype(np.uint8),
        scan_angle=(abs(pulse % 120 - 60) - 30).astype(np.int8),
        classification=np.where(height, 5, 2).astype(np.uint8),
    )
    steps, codes = np.arange(300), ["?", "i1", "<i2", ">i4", "<i8", "u1", ">u2", "<u4", "<u8", "<f2", ">f4", "<f8"]
    columns = {f"column {number}": (steps % 100).astype(code) for number, code in enumerate(codes)}
    columns |= {
        "constant": np.full(300, -0.0),
        "measured": rng.normal(size=300).round(2),
        "palette": np.resize(rng.normal(size=23), 300),
        "matrix": np.where(rng.random((300, 2, 2)) < 0.1, np.nan, 1).astype(np.float32),
    }
    line, ids = np.arange(1500)[:, None] * (1, 0, 0), rng.integers(2**32, size=300, dtype=np.uint32)
    return {
        "scan_order": (survey, {}),
        "column_types": (PointCloud(line[:300], properties=columns), {}),
        "byte_planes": (PointCloud(line, properties={"id": np.resize(ids, 1500)}), {}),
        "shortest_scan_order": (PointCloud(beam[:256], properties={"t": 0.25 * steps[:256]}), {}),
    }


def write_missing(cases):
    known = json.loads(HASHES.read_text())
    for name, (cloud, settings) in cases.items():
        if not (path := FILES / f"{name}.vpc").exists():
            settings = dict(settings)
            with ExitStack() as stack:
                for constant, value in settings.pop("constants", {}).items():
                    stack.enter_context(patch(f"viewpcgc.codec.encoder.{constant}", value))
                if isinstance(cloud, list):
                    encode_sequence(cloud, path, **settings)
                else:
                    path.write_bytes(encode(cloud, **settings))
            known[path.name] = fingerprint_file(path.read_bytes())
            HASHES.write_text(json.dumps(known, indent=1) + "\n")


if __name__ == "__main__":
    write_missing(sequences() | format_1() | format_2() | format_3())
