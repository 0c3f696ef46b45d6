"""Damage under a valid checksum. VIEWPCGC_FUZZ_ROUNDS=5000 makes this a long run."""

import os
import random
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from viewpcgc.codec import PointCloud, decode, encode, inspect
from viewpcgc.codec.container.layout import pack_contents, unpack_contents
from viewpcgc.codec.errors import CorruptFileError, ModelError

ROUNDS = int(os.environ.get("VIEWPCGC_FUZZ_ROUNDS", 120))
HEADER_REACH = 90
GOLDEN = Path(__file__).parents[2] / "golden" / "files"


@pytest.fixture(scope="module")
def files():
    generator = np.random.default_rng(0)
    sheet = np.argwhere(np.ones((24, 24, 1))) + generator.integers(2, size=(576, 1)) * [0, 0, 1]
    points = generator.normal(size=(150, 3)).round(3)[generator.integers(150, size=200)]
    colours = generator.integers(256, size=(576, 3)).astype(np.uint8)
    return [
        encode(PointCloud(sheet, colours, metadata={"comments": ["a sheet"]}), alpha=1),
        encode(sheet, alpha=6, max_error=1.1),
        encode(np.vstack([sheet + 0.01 * sheet[::-1], [[1e9, 0, 0]]]), voxel_size=1.5),
        encode(sheet, lossless=True),
        encode(PointCloud(points, colours[:200], {"intensity": colours[:200, 0]})),
        encode(points, lossless=True, bits=30),
        *((GOLDEN / f"{name}.vpc").read_bytes() for name in ("timed_pulses", "nearby_values")),
    ]


def damaged(data, generator):
    body = bytearray(data[:-4])
    for _ in range(generator.randint(1, 3)):
        place = generator.randrange(5, generator.choice([len(body), min(len(body), HEADER_REACH)]))
        match generator.randrange(6):
            case 0:
                body[place:place] = b"\xff" * generator.randint(1, 10)
            case 1:
                body[place : place + 3] = generator.randbytes(generator.randint(1, 4))
            case _:
                body[place] ^= 1 << generator.randrange(8)
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


@pytest.mark.parametrize(("read", "rounds"), [(inspect, 30 * ROUNDS), (decode, ROUNDS)])
def test_resealed_damage_gives_a_plain_error_or_a_sound_result(files, read, rounds):
    generator, refused = random.Random(0), 0
    for _ in range(rounds):
        try:
            result = read(damaged(generator.choice(files), generator))
        except CorruptFileError, ModelError:
            refused += 1
            continue
        if read is decode:
            assert len(result) > 0 and np.isfinite(result.points).all()
        else:
            assert min(result.section_bytes.values()) >= 0 and result.bpp > 0
    assert refused > rounds // 10


def test_an_unknown_model_says_so(files):
    with pytest.raises(ModelError, match="model"):
        decode(pack_contents(replace(unpack_contents(files[0]), model=b"\0\0\0\0")))
