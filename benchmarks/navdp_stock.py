"""NavDP's point-goal decision, written plainly with stock torch modules and the scheduler of `diffusers`.

It works as the authors' server does: all eight frames are encoded for every decision, and every candidate has its own
copy of the context at every step. It shares nothing with navol's model but the weights and the resizing of frames.
"""

import math

import torch
from diffusers.schedulers.scheduling_ddpm import DDPMScheduler
from torch import Tensor, nn
from torch.nn import functional

from navol.policy.navdp.frames import prepare_colour, prepare_depth
from navol.policy.navdp.settings import NavdpSettings


class StockNavdp:
    def __init__(self, weights: dict[str, Tensor], settings: NavdpSettings) -> None:
        self._weights, self._settings, width = weights, settings, settings.width
        self._device = weights["layernorm.weight"].device
        layer = nn.TransformerDecoderLayer(width, 8, width * 16 // 3, batch_first=True)
        self._compressor = self._loaded(nn.TransformerDecoder(layer, 2), "rgbd_encoder.former_net.")
        layer = nn.TransformerDecoderLayer(width, 8, 4 * width, activation="gelu", batch_first=True, norm_first=True)
        self._decoder = self._loaded(nn.TransformerDecoder(layer, settings.layers), "decoder.")
        self._scheduler = DDPMScheduler(10, beta_schedule="squaredcos_cap_v2")
        size = settings.image_size
        self._frames = [torch.zeros(1, 3, size, size, device=self._device)] * settings.memory_frames

    def remember(self, rgb: Tensor) -> None:
        """Add a colour frame (1, H, W, 3) to the history."""
        self._frames = [*self._frames[1:], prepare_colour(rgb, self._settings.image_size)]

    @torch.inference_mode()
    def decide(self, depth: Tensor, goal: Tensor, noises: Tensor) -> tuple[Tensor, Tensor]:
        """Paths (K, 24, 2) and their values (K,) for a goal (3,), from the noises (10, K, 24, 3) of the ten steps."""
        visual, actions, width = self._encode(depth), noises[0], self._settings.width
        goals = self._linear(goal, "point_encoder").expand(1, 3, -1)
        causal = nn.Transformer.generate_square_subsequent_mask(24, self._device)
        frequencies = torch.exp(torch.arange(width // 2, device=self._device) * -math.log(1e4) / (width // 2 - 1))
        for step, level in enumerate(self._scheduler.timesteps.tolist()):
            time = torch.cat([(level * frequencies).sin(), (level * frequencies).cos()])[None, None]
            hidden = self._decode(actions, torch.cat([time, goals, visual], dim=1), tgt_mask=causal)
            actions = self._step(self._linear(hidden, "action_head"), level, actions, noises[(step + 1) % 10])
        blind = torch.zeros(24, 4 + visual.shape[1], device=self._device)
        blind[:, :4] = -math.inf
        hidden = self._decode(actions, functional.pad(visual, (0, 0, 4, 0)), memory_mask=blind)
        return (actions / 4).cumsum(1)[..., :2], self._linear(hidden.mean(1), "critic_head")[:, 0]

    def _step(self, predicted: Tensor, level: int, actions: Tensor, noise: Tensor) -> Tensor:
        """The scheduler's step, with the noise that it draws exchanged for the one given."""
        drawn = torch.randn(actions.shape, generator=torch.Generator().manual_seed(0)).to(self._device)
        stepped = self._scheduler.step(predicted, level, actions, torch.Generator().manual_seed(0)).prev_sample
        return stepped + self._scheduler._get_variance(level).sqrt() * (noise - drawn) * (level > 0)

    def _encode(self, depth: Tensor) -> Tensor:
        mean, deviation = depth.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        colour = self._trunk((torch.cat(self._frames) - mean) / deviation, "rgbd_encoder.rgb_model.")
        depth = self._trunk(
            prepare_depth(depth, self._settings.image_size).repeat(1, 3, 1, 1), "rgbd_encoder.depth_model."
        )
        tokens = torch.cat([colour, depth]).flatten(0, 1) + self._table("rgbd_encoder.former_pe")
        compressed = self._compressor(self._table("rgbd_encoder.former_query")[None], tokens[None])
        return self._linear(compressed, "rgbd_encoder.project_layer")

    def _trunk(self, squares: Tensor, prefix: str) -> Tensor:
        weights = self._weights
        patches = functional.conv2d(squares, *self._pair(f"{prefix}patch_embed.proj"), stride=14)
        positions = weights[f"{prefix}pos_embed"]
        grid = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, scale_factor=(patches.shape[-1] + 0.1) / 37, mode="bicubic")
        first = (weights[f"{prefix}cls_token"] + positions[:, :1]).expand(len(squares), -1, -1)
        x = torch.cat([first, (patches + grid).flatten(2).mT], dim=1)
        for block in (f"{prefix}blocks.{index}." for index in range(self._settings.trunk_layers)):
            qkv = self._linear(self._norm(x, f"{block}norm1", 1e-6), f"{block}attn.qkv")
            attended = functional.scaled_dot_product_attention(*qkv.unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4))
            x = x + weights[f"{block}ls1.gamma"] * self._linear(
                attended.transpose(1, 2).flatten(2), f"{block}attn.proj"
            )
            hidden = functional.gelu(self._linear(self._norm(x, f"{block}norm2", 1e-6), f"{block}mlp.fc1"))
            x = x + weights[f"{block}ls2.gamma"] * self._linear(hidden, f"{block}mlp.fc2")
        return self._norm(x, f"{prefix}norm", 1e-6)[:, 1:]

    def _decode(self, actions: Tensor, context: Tensor, **masks: Tensor) -> Tensor:
        tokens = self._linear(actions, "input_embed") + self._table("out_pos_embed")
        context = (context + self._table("cond_pos_embed")).repeat(len(actions), 1, 1)
        return self._norm(self._decoder(tokens, context, **masks), "layernorm", 1e-5)

    def _loaded(self, module: nn.Module, prefix: str) -> nn.Module:
        module.load_state_dict({name: self._weights[prefix + name] for name in module.state_dict()})
        return module.to(self._device).eval()

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, *self._pair(name))

    def _norm(self, x: Tensor, name: str, eps: float) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._pair(name), eps)

    def _table(self, name: str) -> Tensor:
        return self._weights[f"{name}.position_embedding.weight"]
