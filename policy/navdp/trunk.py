"""A DINOv2 trunk: the layers of `transformers`, with weights under the names that NavDP's files give them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from transformers import Dinov2Config, Dinov2Model

from navol.errors import NavolError, require
from navol.policy.navdp.settings import PATCH, TRUNK_HEAD_WIDTH, NavdpSettings
from navol.policy.network import Tensors

_GRID = 37
"""Patches along a side of the table of positions."""


class Trunk(nn.Module):
    """Squares (N, channels, size, size) to patch tokens (N, patches, width). Its weights must be loaded."""

    def __init__(self, settings: NavdpSettings, channels: int = 3) -> None:
        super().__init__()
        config = Dinov2Config(
            hidden_size=settings.token_width,
            num_hidden_layers=settings.trunk_layers,
            num_attention_heads=settings.token_width // TRUNK_HEAD_WIDTH,
            num_channels=channels,
            image_size=_GRID * PATCH,
            patch_size=PATCH,
        )
        device = torch.get_default_device()
        with torch.device("meta"):  # Drawing random weights would take most of the time that loading takes.
            self.vit = Dinov2Model(config)
        self.vit.to_empty(device=device)
        self.register_state_dict_post_hook(_to_published_names)
        self.register_load_state_dict_pre_hook(_from_published_names)

    def forward(self, squares: Tensor) -> Tensor:
        embeddings = self.vit.embeddings
        first, grid = embeddings.position_embeddings.split([1, _GRID**2], dim=1)
        # The weights were trained with a grid resized by this factor. `transformers` resizes to a size, which differs.
        factor = (squares.shape[-1] // PATCH + 0.1) / _GRID
        grid = interpolate(grid.mT.unflatten(2, (_GRID, _GRID)), scale_factor=factor, mode="bicubic").flatten(2).mT
        first = (embeddings.cls_token + first).expand(len(squares), -1, -1)
        tokens = torch.cat([first, embeddings.patch_embeddings(squares) + grid], dim=1)
        for layer in self.vit.encoder.layer:
            tokens = layer(tokens)
        return self.vit.layernorm(tokens[:, 1:])

    def start_from(self, name: str) -> None:
        """Take the weights of a model on the hub or in a folder: of its first layers, if it has more."""
        try:
            source = Dinov2Model.from_pretrained(name).state_dict()
        except (OSError, ValueError) as error:
            raise NavolError(
                f"cannot get the trunk {name}: give --init, or a folder as model_settings.trunk ({error})"
            ) from error
        own = self.vit.state_dict()
        require(
            all(key in source and source[key].shape == tensor.shape for key, tensor in own.items()),
            f"the trunk {name} is not a DINOv2 of the trunk_width and the trunk_layers in model_settings",
        )
        self.vit.load_state_dict({key: source[key] for key in own})

    def names(self, prefix: str) -> Iterator[tuple[str, list[str]]]:
        """Each published name, with the names in `transformers` of the weights that are stacked in it."""
        vit, embeddings = self.vit, self.vit.embeddings
        weights = {
            "cls_token": [embeddings.cls_token],
            "pos_embed": [embeddings.position_embeddings],
            "mask_token": [embeddings.mask_token],
        }
        modules = {"patch_embed.proj": [embeddings.patch_embeddings.projection], "norm": [vit.layernorm]}
        for index, layer in enumerate(vit.encoder.layer):
            # By their order, since their names change with the version of `transformers`.
            *qkv, out = (module for module in layer.attention.modules() if isinstance(module, nn.Linear))
            block = {"attn.qkv": qkv, "attn.proj": [out]}
            block |= {name: [layer.get_submodule(name)] for name in ("norm1", "norm2", "mlp.fc1", "mlp.fc2")}
            modules |= {f"blocks.{index}.{name}": parts for name, parts in block.items()}
            weights[f"blocks.{index}.ls1.gamma"] = [layer.layer_scale1.lambda1]
            weights[f"blocks.{index}.ls2.gamma"] = [layer.layer_scale2.lambda1]
        for name, parts in modules.items():
            weights |= {f"{name}.{kind}": [getattr(part, kind) for part in parts] for kind in ("weight", "bias")}
        own = {id(parameter): prefix + name for name, parameter in self.named_parameters()}
        return ((prefix + name, [own[id(part)] for part in parts]) for name, parts in weights.items())


def _to_published_names(trunk: Trunk, state: Tensors, prefix: str, *_: Any) -> None:
    for published, parts in trunk.names(prefix):
        state[published] = torch.cat([state.pop(part) for part in parts])


def _from_published_names(trunk: Trunk, state: Tensors, prefix: str, *_: Any) -> None:
    for published, parts in trunk.names(prefix):
        if published in state:
            state.update(zip(parts, state.pop(published).chunk(len(parts)), strict=True))
