import io
import json
from fractions import Fraction

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st

from navol.errors import NavolError
from navol.policy.checkpoint import Checkpoint
from navol.policy.checkpoint_file import tensor_bytes
from navol.policy.description import Description
from navol.robot.settings import Robot

POLICY = Checkpoint.untrained(Description("compact", {"width": 16}, Robot(max_speed=0.5), {"height": [0.3, 0.7]}, 7), 0)


def torch_bytes(content):
    torch.save(content, file := io.BytesIO())
    return file.getvalue()


def test_a_checkpoint_describes_itself(tmp_path):
    (tmp_path / "policy").write_bytes(POLICY.to_bytes())
    loaded = Checkpoint.load(tmp_path / "policy")
    assert loaded.description == POLICY.description
    assert all((array == POLICY.weights[name]).all() for name, array in loaded.model().weights().items())
    with safetensors.safe_open(tmp_path / "policy", "numpy") as file:
        header = json.loads(file.metadata()["navol"])
    assert (header["format"], header["model"], header["robot"]["max_speed"]) == (3, "compact", 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (POLICY.to_bytes()[:-10], "damaged"),
        (safetensors.numpy.save({"a": np.zeros(1)}), "not a navol policy"),
        (safetensors.numpy.save({}, {"navol": '{"kind": "policy", "format": 4}'}), "upgrade navol"),
        (Checkpoint(POLICY.description, POLICY.weights | {"levels": np.full(1, np.nan)}).to_bytes(), "not finite"),
        (Checkpoint(POLICY.description, POLICY.weights | {"levels": np.zeros(1)}).to_bytes(), "(?s)do not fit.*levels"),
        (Checkpoint(POLICY.description, POLICY.weights | {"spare": np.zeros(1)}).to_bytes(), "has no spare"),
        (torch_bytes({"a": torch.ones(99)})[:-99], "damaged"),
        (torch_bytes({"a": Fraction(1, 2)}), "not safe to load"),
        (torch_bytes([torch.ones(1)]), "no dictionary"),
    ],
    ids=["cut short", "foreign", "newer", "not finite", "misshapen", "extra", "torch cut", "torch code", "torch list"],
)
def test_a_bad_checkpoint_says_what_is_wrong(tmp_path, content, message):
    (tmp_path / "policy").write_bytes(content)
    with pytest.raises(NavolError, match=message):
        Checkpoint.load(tmp_path / "policy").model()


@given(place=st.integers(0, len(POLICY.to_bytes()) - 1) | st.integers(0, 3000), bit=st.integers(0, 7))
def test_a_flipped_bit_never_gives_another_policy(tmp_path_factory, place, bit):
    content, file = bytearray(POLICY.to_bytes()), tmp_path_factory.mktemp("flipped") / "policy"
    content[place] ^= 1 << bit
    file.write_bytes(content)
    if content.count(b'"sha256"'):
        with pytest.raises(NavolError):
            Checkpoint.load(file)
    else:
        assert Checkpoint.load(file).to_bytes() == POLICY.to_bytes()


@pytest.mark.parametrize("view", [np.transpose, np.flipud, lambda a: a[:, ::2], lambda a: a[0, 1, ...]])
def test_an_array_is_saved_whatever_its_layout_in_memory(view):
    array = view(np.arange(12, dtype=np.float32).reshape(3, 4))
    saved = safetensors.numpy.load(tensor_bytes("policy", {}, {"a": array}))["a"]
    assert saved.shape == array.shape and (saved == array).all()
