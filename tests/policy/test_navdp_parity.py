"""The published network at full size, against what its authors' code computes with the same synthetic weights."""

import json
import runpy

import numpy as np
import pytest
import torch
from navdp_support import observation
from support import DATA

from navol.errors import NavolError
from navol.policy.checkpoint import Checkpoint
from navol.policy.navdp.frames import prepare_colour, prepare_depth
from navol.policy.torch_engine import TorchEngine
from navol.services.cli import export
from navol.services.outputs import is_signed
from navol.services.rpc.store import PolicyStore

FOLDER, GENERATOR = DATA / "navdp", DATA.parent / "tools" / "synthetic_checkpoint.py"
pytestmark = pytest.mark.skipif(
    not (FOLDER.is_dir() and GENERATOR.is_file()), reason=f"needs the reference outputs in {FOLDER}, and {GENERATOR}"
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("navdp") / "navdp-cross-modal.ckpt"
    torch.save(runpy.run_path(GENERATOR)["state_dict"](), path)
    yield path
    path.unlink()


@torch.inference_mode()
def test_every_reference_output_is_matched(file):
    reference = dict(np.load(FOLDER / "reference.npz"))
    rgb, depth, actions, levels = (reference.pop(name) for name in ("rgb", "depth", "actions", "timesteps"))
    goals = {name: reference.pop(name)[None] for name in ("goal_point", "goal_image", "goal_pixel")}
    goals["goal"] = goals.pop("goal_point")[:, :2]
    actions, levels = torch.tensor(actions)[None], torch.tensor(levels)[None]
    model = TorchEngine(Checkpoint.load(file)).model
    ours = {
        "prepared_rgb": prepare_colour(torch.tensor(rgb[-1:]), 224)[0].permute(1, 2, 0),
        "prepared_depth": prepare_depth(torch.tensor(depth)[None], 224)[0, 0],
    }
    memory, state = model.new_memory(1), model.initial_state(1)
    for index, frame in enumerate(rgb):
        rows = memory.update(observation(frame[None], depth[None], first=[index == 0]))
        features, state = model.recurrent_step(model.network_inputs(rows), state)
    tokens = ours["visual_tokens"] = features["tokens"][0]
    for kind in ("point", "image", "pixel", "none"):  # A goal's token depends on the last frame alone.
        rows = memory.update(observation(rgb[-1:], depth[None], goal_kind=kind, **goals))
        features, _ = model.recurrent_step(model.network_inputs(rows), state)
        context = model.context(tokens[None], model.goal_tokens(features), levels)
        ours[f"noise_{kind}"] = torch.cat([model.predict_noise(actions, context, step) for step in range(3)])
    ours["critic"] = model.judge(actions, context)[0]

    assert ours.keys() == reference.keys()
    for name, expected in reference.items():
        np.testing.assert_allclose(ours[name], expected, rtol=0, atol=1e-3, err_msg=name)


def test_export_writes_the_published_layout_back(file, tmp_path):
    assert export.main([str(file), "--out", str(tmp_path / "back.pt")]) == 0
    original, back = (torch.load(path, weights_only=True, mmap=True) for path in (file, tmp_path / "back.pt"))
    assert {name: list(tensor.shape) for name, tensor in back.items()} == json.loads(
        (FOLDER / "layout.json").read_text()
    )
    assert all(back[name].equal(original[name]) for name in original if not name.startswith("decoder_layer."))
    assert is_signed(tmp_path / "back.pt", "export") and not is_signed(file, "export")
    (tmp_path / "back.pt").unlink()


def test_keys_that_do_not_fit_are_named(file, tmp_path, caplog):
    # Every tensor is one number on disk, seen in the right shape.
    weights = {name: torch.ones(1).expand(t.shape) for name, t in torch.load(file, mmap=True).items()}
    torch.save(weights | {"layernorm.bias": torch.ones(7)}, tmp_path / "misshapen.pt")
    with pytest.raises(NavolError, match=r"misshapen: layernorm.bias is \(7,\), not \(384,\)"):
        Checkpoint.load(tmp_path / "misshapen.pt")

    torch.save({name: t for name, t in weights.items() if name != "critic_head.bias"}, tmp_path / "missing.pt")
    store = PolicyStore(tmp_path / "missing.pt")
    with pytest.raises(NavolError, match=r"missing\.pt do not fit .* missing: critic_head.bias$"), store.open("latest"):
        pass

    points_only = {name: t for name, t in weights.items() if not name.startswith(("image_", "pixel_"))}
    torch.save(points_only | {"aux_head.weight": torch.ones(2), "iter": 5}, tmp_path / "extra.pt")
    assert [version.number for version in PolicyStore(tmp_path / "extra.pt").versions()] == [0]
    assert caplog.messages == [f"{tmp_path / 'extra.pt'} has keys that are not used: aux_head.weight, iter"]
