"""The network of NavDP, with the losses of NavOL. Attributes have the names of the published weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pad

from navol.arrays import Rows
from navol.errors import require
from navol.policy.acceleration import Accelerator, pack_matrices
from navol.policy.model import Model, Tensors
from navol.policy.navdp.decoder import Decoder, Positions, level_tokens
from navol.policy.navdp.diffusion import NoiseDiffusion
from navol.policy.navdp.encoders import GoalEncoder, RgbdEncoder
from navol.policy.navdp.frames import prepare_colour, prepare_depth
from navol.policy.navdp.memory import FrameMemory, blank_tokens, encode_step
from navol.policy.navdp.settings import NavdpSettings
from navol.robot.settings import Robot
from navol.services.http.stop_rule import apply_rules
from navol.types import GoalKind, Horizon, Observation, Plan, Sensors

_ACTION_SCALE = 4.0
"""An action is this many times the step between two waypoints. Its third number is not used."""
_GOAL_SLOTS = 3
_GOAL_RANGE = 10.0
_CLOSE_GAP = 0.5


class Navdp(Model):
    Settings = NavdpSettings
    settings: NavdpSettings
    horizon = Horizon(count=24, spacing=2.75 / 23, paced=False)
    labels = ("expert", "paths", "gaps")

    def __init__(self, settings: NavdpSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        width = settings.width
        self.sensors = Sensors(settings.render_width, robot.camera.height_for(settings.render_width), True, True)
        self.rgbd_encoder = RgbdEncoder(settings)
        self.point_encoder = nn.Linear(3, width)
        if settings.all_goals:
            self.goal_kinds = ("point", "image", "pixel", "image+point", "none")
            self.image_encoder = GoalEncoder(settings, "imagegoal_encoder", 6)
            self.pixel_encoder = GoalEncoder(settings, "pixelgoal_encoder", 4)
        self.input_embed = nn.Linear(3, width)
        self.cond_pos_embed = Positions(1 + _GOAL_SLOTS + settings.visual_tokens, width)
        self.out_pos_embed = Positions(self.horizon.count, width)
        self.decoder = Decoder(width, settings.layers, settings.dropout)
        self.layernorm = nn.LayerNorm(width)
        self.action_head, self.critic_head = nn.Linear(width, 3), nn.Linear(width, 1)
        self.diffusion = NoiseDiffusion(settings.denoising_steps)
        self._candidates, self._accelerator = settings.candidates, Accelerator()

    @staticmethod
    def frozen(settings: NavdpSettings) -> tuple[str, ...]:
        trunks = ("rgbd_encoder.rgb_model.", "rgbd_encoder.depth_model.", "image_encoder.", "pixel_encoder.")
        return trunks if settings.train_compressor else (*trunks, "rgbd_encoder.", "point_encoder.")

    @staticmethod
    def training_defaults(settings: NavdpSettings) -> dict[str, Any]:
        """Sized for one ordinary machine: a version is up to 533 MB, and a row 0.1 MB, or 1.8 for the compressor."""
        learner = {"batch_size": 32, "batches_at_once": 1, "push_updates": 2000, "push_seconds": 120.0}
        fine_tuning = {"learning_rate": 1e-5, "weight_decay": 0.0, "gradient_clip": 0.01, "warm_up": 10}
        return {
            "policy_needs_gpu": True,
            "stall_seconds": 300.0,
            "keep_versions": 3,
            "rollout": {"environments": 8, "chunk_steps": 4},
            "replay": {"megabytes": 4096.0 if settings.train_compressor else 2048.0},
            "learner": learner | ({"learning_rate": 1e-4} if settings.train_compressor else fine_tuning),
            "validation": {"episodes": 0},
        }

    def initialise(self) -> None:
        settings, encoder = self.settings, self.rgbd_encoder
        require(settings.train_compressor, "the compressor would stay random: give --init, or train_compressor: true")
        require(not settings.all_goals, "the encoders of image and pixel goals would stay random: give --init")
        encoder.rgb_model.start_from(settings.trunk)
        encoder.depth_model.load_state_dict(encoder.rgb_model.state_dict())

    def prepare_to_drive(self, collecting: bool) -> None:
        self._candidates = self.settings.collecting_candidates if collecting else self.settings.candidates
        for part in self.children():
            if isinstance(part, RgbdEncoder | GoalEncoder | Decoder):
                pack_matrices(part)

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """Its memory resizes them as NavDP does."""
        return width, height

    def new_memory(self, count: int) -> FrameMemory:
        goals = {"image": self.image_encoder, "pixel": self.pixel_encoder} if self.settings.all_goals else {}
        return FrameMemory(self.settings, self.rgbd_encoder, goals, count)

    def to_store(self, features: Rows) -> Rows:
        return {name: column if name == "goal" else column.astype("float16") for name, column in features.items()}

    def cautious(self, plan: Plan, goal_kind: GoalKind, stop_threshold: float) -> Plan:
        return apply_rules(plan, goal_kind != "none", stop_threshold)

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        shape = (self.settings.denoising_steps, count, self._candidates, self.horizon.count, 3)
        return torch.randn(shape, generator=generator).transpose(0, 1)

    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        inputs = features["tokens"], self.goal_tokens(features), noise.transpose(0, 1)
        return self._accelerator.run(self._sample_and_judge, *inputs)

    def graph_inputs(self, observation: Observation) -> Tensors:
        settings, count, size = self.settings, len(observation.first), self.settings.image_size
        given = self.tensors({name: getattr(observation, name) for name in ("rgb", "depth", "goal", "first")})
        self._blank = blank_tokens(settings, self.rgbd_encoder).clone()
        return {
            "colour": prepare_colour(given["rgb"], size),
            "depth": prepare_depth(given["depth"], size),
            "goal": given["goal"],
            "frames": torch.zeros(count, settings.memory_frames, *self._blank.shape),
            "first": given["first"],
            "noise": self.noise(count, torch.Generator()).contiguous(),
        }

    def graph(self, inputs: Tensors) -> Tensors:
        """For point goals, from the squares that the trunks read."""
        seen = (inputs[name] for name in ("frames", "first", "colour", "depth"))
        frames, tokens = encode_step(self.settings, self.rgbd_encoder, self._blank, *seen)
        goals = self.goal_tokens({"goal": inputs["goal"]})
        paths, scores = self._sample_and_judge(tokens, goals, inputs["noise"].transpose(0, 1))
        return {"candidates": paths, "scores": scores, "next_frames": frames}

    def forward(self, batch: Tensors) -> Tensors:
        paths = torch.cat([batch["expert"][:, None], batch["paths"]], dim=1)
        actions = pad(paths - pad(paths, (0, 0, 1, -1)), (0, 1)) * _ACTION_SCALE
        noisy, noise, levels = self.diffusion.corrupt(actions[:, :1])
        context = self.context(batch["tokens"], self.goal_tokens(batch), levels[:, None])
        # The critic sees one path of each row, so that all four cost no more than the expert's alone.
        rows = torch.arange(len(paths), device=self.device)
        shown = torch.randint_like(rows, paths.shape[1] if self.settings.critic_paths == "all" else 1)
        values = self.judge(actions[rows, shown, None], context)[:, 0]
        return {
            "diffusion": mse_loss(self.predict_noise(noisy, context), noise),
            "critic": self.settings.critic_weight * mse_loss(values, critic_label(batch["gaps"][rows, shown])),
        }

    def goal_tokens(self, features: Tensors) -> Tensor:
        """(N, 3, width). A single goal fills all three slots, and a point beside an image takes the middle one."""
        outer = middle = features.get("goal_token")
        if "goal" in features:
            ahead, left = features["goal"].unbind(1)
            if self.settings.clip_goal:
                ahead, left = ahead.clamp(0, _GOAL_RANGE), left.clamp(-_GOAL_RANGE, _GOAL_RANGE)
            middle = self.point_encoder(torch.stack([ahead, left, torch.zeros_like(left)], dim=1))
        if middle is None:
            middle = torch.zeros(len(features["tokens"]), self.settings.width, device=self.device)
        outer = middle if outer is None else outer
        return torch.stack([outer, middle, outer], dim=1)

    def context(self, visual: Tensor, goals: Tensor, levels: Tensor) -> list[Tensor]:
        """The decoder's keys and values of a token for each of the noise `levels` (N, L), the goals and the frames."""
        if self.settings.train_compressor:
            visual = self.rgbd_encoder.compress(visual)
        positions = self.cond_pos_embed.table
        times = level_tokens(levels, self.settings.width) + positions[:1]
        return self.decoder.project(torch.cat([times, torch.cat([goals, visual], dim=1) + positions[1:]], dim=1))

    def predict_noise(self, actions: Tensor, context: list[Tensor], step: int | None = None) -> Tensor:
        """The noise in actions (N, K, H, 3). In a context of several levels, `step` says which of them they are at."""
        visible = None
        if step is not None:
            slots = torch.arange(context[0].shape[3], device=actions.device)[None]
            visible = (slots == step) | (slots >= slots.shape[1] - _GOAL_SLOTS - self.settings.visual_tokens)
        return self._decode(actions, context, self.action_head, causal=True, visible=visible)

    def judge(self, actions: Tensor, context: list[Tensor]) -> Tensor:
        """The critic's values (N, K). It sees the frames, but neither the goal nor the level."""
        frames = [layer[..., -self.settings.visual_tokens :, :] for layer in context]
        return self._decode(actions, frames, self.critic_head, causal=False).mean((2, 3))

    def _decode(
        self, actions: Tensor, context: list[Tensor], head: nn.Module, causal: bool, visible: Tensor | None = None
    ) -> Tensor:
        # The sampler multiplies an error in the noise by up to 200, so both ends keep single precision.
        with torch.autocast(actions.device.type, enabled=False):
            tokens = self.input_embed(actions) + self.out_pos_embed.table
        tokens = self.decoder(tokens, context, causal, visible)
        with torch.autocast(actions.device.type, enabled=False):
            return head(self.layernorm(tokens))

    def _sample_and_judge(self, visual: Tensor, goals: Tensor, noises: Tensor) -> tuple[Tensor, Tensor]:
        context = self.context(visual, goals, self.diffusion.levels.expand(len(goals), -1))
        actions = self.diffusion.sample(lambda noisy, step: self.predict_noise(noisy, context, step), noises)
        scores = self.judge(actions, context) if actions.shape[1] > 1 else actions.new_zeros(actions.shape[:2])
        return actions[..., :2].cumsum(2) / _ACTION_SCALE, scores


def critic_label(gaps: Tensor) -> Tensor:
    """NavOL's, from the gaps (..., H) along a path: less for each waypoint near an obstacle, more for getting clear."""
    return 0.1 * (gaps[..., -1] - gaps[..., 0]) - (gaps < _CLOSE_GAP).float().mean(-1)
