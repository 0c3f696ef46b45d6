import json
import pickle
from dataclasses import asdict

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from viewpcgc.codec import decode, encode
from viewpcgc.codec.errors import ModelError
from viewpcgc.codec.models.registry import DEFAULT_MODEL, load_model, open_weights
from viewpcgc.codec.networks.config import SWITCHES, parse_config

CUBE = np.indices((12, 12, 12)).reshape(3, -1).T


@pytest.fixture
def edited(tmp_path):
    """Writes the shipped weights after `change(tensors, configs)`."""

    def write(change):
        tensors = load_file(DEFAULT_MODEL)
        configs = json.loads(tensors.pop("config").tobytes())
        change(tensors, configs)
        save_file(
            {"config": np.frombuffer(json.dumps(configs).encode(), np.uint8)} | tensors, tmp_path / "odd.safetensors"
        )
        return tmp_path / "odd.safetensors"

    return write


def test_the_shipped_weights_stay_small():
    assert DEFAULT_MODEL.stat().st_size < 10_000_000


@pytest.mark.parametrize("content", [b"", pickle.dumps({"weights": 1}), DEFAULT_MODEL.read_bytes()[:99_999]], ids=len)
def test_what_is_no_weights_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "mine.safetensors").write_bytes(content)
    with pytest.raises(ModelError, match=r"mine\.safetensors"):
        load_model(tmp_path / "mine.safetensors")


EDITS = {
    "narrower weights": lambda tensors, _: tensors.update({"octree.up.weight": tensors["octree.up.weight"][:, :8]}),
    "large weights": lambda tensors, _: tensors["octree.up.weight"].fill(99),
    "one weight of -128": lambda tensors, _: tensors["stride8.enter.weight"].put(0, -128),
    "the lowest bias": lambda tensors, _: tensors["octree.up.bias"].put(0, -(2**31)),
    "a scale of NaN": lambda tensors, _: tensors["octree.up.scale"].put(0, np.nan),
    "no head": lambda tensors, _: tensors.pop("octree.head"),
    "odds above one": lambda tensors, _: tensors["sigmoid"].fill(2**30),
    "negative counts": lambda tensors, _: tensors["gaussian"].fill(-1),
    "a list for a config": lambda tensors, _: tensors.update(config=np.frombuffer(b"[1]", np.uint8)),
    "no octree": lambda _, configs: configs.pop("octree"),
    "a number for a part": lambda _, configs: configs.update(octree=3),
    "an empty size": lambda _, configs: configs["octree"].update(above=[]),
    "a width of 0": lambda _, configs: configs["octree"].update(above=[0, 0, 0, 1]),
    "endless depth": lambda _, configs: configs["octree"].update(above=[64, 32, 128, 10**12]),
    "no decoder": lambda _, configs: configs["stride8"].update(decoder=[]),
    "the other stride": lambda _, configs: configs.update(stride8=configs["stride4"]),
    "a fractional resolution": lambda _, configs: configs["stride8"].update(view_resolution=256.0),
    "an odd resolution": lambda _, configs: configs["stride8"].update(view_resolution=7),
    "a later release's field": lambda _, configs: configs["stride8"].update(colour=True),
}


@pytest.mark.parametrize("name", EDITS)
def test_edited_weights_are_refused_by_name(edited, name):
    with pytest.raises(ModelError, match=r"odd\.safetensors"):
        encode(CUBE, alpha=2, model=edited(EDITS[name]))


def test_a_file_needs_only_the_parts_that_a_job_uses(edited):
    def only_the_octree(tensors, configs):
        for name in [name for name in tensors if name.startswith(("stride", "gaussian"))]:
            del tensors[name]
        del configs["stride8"], configs["stride4"]
        configs["from a later release"] = {"width": 1}

    path = edited(only_the_octree)
    assert len(decode(encode(CUBE, lossless=True, model=path), model=path)) == len(CUBE)
    with pytest.raises(ModelError, match="no part 'stride8'"):
        encode(CUBE, alpha=2, model=path)


def test_a_missing_field_takes_the_value_of_the_first_release():
    for part, stored in open_weights(DEFAULT_MODEL).configs.items():
        older = {
            name: value for name, value in stored.items() if part != "octree" and name not in (*SWITCHES, "latents")
        }
        restored = json.loads(json.dumps(asdict(parse_config(part, older))))
        assert {name: restored[name] for name in stored} == stored


def test_a_model_is_found_by_its_hash():
    assert load_model(hash=load_model().hash).weights is load_model().weights
    with pytest.raises(ModelError, match="unknown model"):
        load_model(hash=bytes(8))
