"""Stored files must open in every later release, to the same bits. Never replace one: add another to write_files.py."""

import csv
import hashlib
import json
from pkgutil import resolve_name

import numpy as np
import pytest

from viewpcgc.codec import decode

from .fingerprint import FILES, HASHES, PINNED_BY_VALUE, fingerprint_file

KNOWN = json.loads(HASHES.read_text())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", sorted({*KNOWN, *(path.name for path in FILES.glob("*.vpc"))}))
def test_a_golden_file_decodes_as_it_always_has(name, device):
    assert fingerprint_file((FILES / name).read_bytes(), device=device) == KNOWN[name]


def test_real_files_of_the_first_release_decode_as_they_did(shared_data):
    rows = list(csv.DictReader((shared_data / "stored" / "hashes.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        cloud = decode((shared_data / "stored" / row["file"]).read_bytes())
        arrays = [cloud.points, cloud.colours, *(cloud.properties[name] for name in sorted(cloud.properties))]
        values = b"".join(np.ascontiguousarray(array).tobytes() for array in arrays if array is not None)
        assert (len(cloud), hashlib.sha256(values).hexdigest()) == (int(row["points"]), row["sha256"]), row["file"]


def test_the_constants_that_no_small_file_pins_are_unchanged():
    assert {name: resolve_name(f"viewpcgc.codec.{name}") for name in PINNED_BY_VALUE} == PINNED_BY_VALUE
