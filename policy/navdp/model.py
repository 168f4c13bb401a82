"""The network of NavDP. Attributes have the names of the published weights."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from navol.arrays import Rows
from navol.errors import require
from navol.policy.acceleration import Accelerator, CpuPrecision, pack_matrices
from navol.policy.diffusion import Diffusion
from navol.policy.model import Model
from navol.policy.navdp.decoder import Decoder, Positions, level_tokens
from navol.policy.navdp.encoders import GoalEncoder, RgbdEncoder
from navol.policy.navdp.frames import prepare_colour, prepare_depth, prepare_mark
from navol.policy.navdp.loss import navol_loss
from navol.policy.navdp.preprocessing import NavdpPreprocessing
from navol.policy.navdp.settings import NavdpSettings
from navol.policy.network import Tensors
from navol.policy.training_defaults import (
    LearnerDefaults,
    ReplayDefaults,
    RolloutDefaults,
    TrainingDefaults,
    ValidationDefaults,
)
from navol.robot.settings import Robot

_ACTION_SCALE = 4.0
"""An action is this many times the step between two waypoints. Its third number is not used."""
_GOAL_SLOTS = 3
_GOAL_RANGE = 10.0


class Navdp(NavdpPreprocessing, Model):
    labels = ("expert", "paths", "gaps")

    def __init__(self, settings: NavdpSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        width = settings.width
        self.rgbd_encoder = RgbdEncoder(settings)
        self.point_encoder = nn.Linear(3, width)
        if settings.all_goals:
            self.image_encoder = GoalEncoder(settings, "imagegoal_encoder", 6)
            self.pixel_encoder = GoalEncoder(settings, "pixelgoal_encoder", 4)
        self.input_embed = nn.Linear(3, width)
        self.cond_pos_embed = Positions(1 + _GOAL_SLOTS + settings.visual_tokens, width)
        self.out_pos_embed = Positions(self.horizon.count, width)
        self.decoder = Decoder(width, settings.layers, settings.dropout)
        self.layernorm = nn.LayerNorm(width)
        self.action_head, self.critic_head = nn.Linear(width, 3), nn.Linear(width, 1)
        self.diffusion = Diffusion(self.diffusion_scheduler(settings))
        self._candidates, self._precision = settings.candidates, CpuPrecision()
        self._accelerators = {name: Accelerator() for name in ("frames", "image", "pixel", "sampling")}

    @staticmethod
    def frozen(settings: NavdpSettings) -> tuple[str, ...]:
        trunks = ("rgbd_encoder.rgb_model.", "rgbd_encoder.depth_model.", "image_encoder.", "pixel_encoder.")
        return trunks if settings.train_compressor else (*trunks, "rgbd_encoder.", "point_encoder.")

    @staticmethod
    def training_defaults(settings: NavdpSettings) -> TrainingDefaults:
        """Sized for one ordinary machine: a version is up to 533 MB, and a row 0.1 MB, or 1.8 for the compressor."""
        learner = LearnerDefaults(
            batch_size=32, batches_at_once=1, learning_rate=1e-4, push_updates=2000, push_seconds=120.0
        )
        if not settings.train_compressor:
            learner = replace(learner, learning_rate=1e-5, weight_decay=0.0, gradient_clip=0.01, warm_up=10)
        return TrainingDefaults(
            policy_needs_gpu=True,
            stall_seconds=300.0,
            keep_versions=3,
            rollout=RolloutDefaults(environments=8, chunk_steps=4),
            replay=ReplayDefaults(megabytes=4096.0 if settings.train_compressor else 2048.0),
            learner=learner,
            validation=ValidationDefaults(episodes=0),
        )

    def initialise(self) -> None:
        settings, encoder = self.settings, self.rgbd_encoder
        require(settings.train_compressor, "the compressor would stay random: give --init, or train_compressor: true")
        require(not settings.all_goals, "the encoders of image and pixel goals would stay random: give --init")
        encoder.rgb_model.start_from(settings.trunk)
        encoder.depth_model.load_state_dict(encoder.rgb_model.state_dict())

    def prepare_to_drive(self, collecting: bool) -> None:
        self._candidates = self.settings.collecting_candidates if collecting else self.settings.candidates
        self._precision.allow_half(collecting)
        for part in self.children():
            if isinstance(part, RgbdEncoder | GoalEncoder | Decoder):
                pack_matrices(part)
        # An episode begins with a memory of black frames.
        black = torch.zeros(1, 3, self.settings.image_size, self.settings.image_size, device=self.device)
        self._blank = Accelerator().run(self.rgbd_encoder.colour_tokens, black)[0].clone()

    def network_inputs(self, rows: Rows) -> Tensors:
        """The rows as tensors, with each picture letterboxed to the square that the trunks read."""
        given, size = self.tensors(rows), self.settings.image_size
        _, height, width, _ = given["rgb"].shape
        inputs = {"colour": prepare_colour(given.pop("rgb"), size), "depth": prepare_depth(given.pop("depth"), size)}
        if "goal_image" in given:
            given["goal_image"] = prepare_colour(given["goal_image"], size)
        if "goal_pixel" in given:
            given["goal_pixel"] = prepare_mark(given["goal_pixel"], height, width, size)
        return inputs | given

    def initial_state(self, count: int) -> Tensors:
        """The last colour frames, kept as tokens so that each is encoded once."""
        return {"frames": self._blank.expand(count, self.settings.memory_frames, -1, -1)}

    def recurrent_step(self, inputs: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
        """Runs all of the network that is frozen.

        The features are: `tokens`, from the compressor or, if that is being trained, for it; a point `goal`, if there
        is one; and the `goal_token` of an image or a pixel.
        """
        features, colour = {}, inputs["colour"]
        if "goal" in inputs:
            features["goal"] = inputs["goal"]
        if "goal_image" in inputs:
            features["goal_token"] = self._accelerators["image"].run(self.image_encoder, inputs["goal_image"], colour)
        if "goal_pixel" in inputs:
            features["goal_token"] = self._accelerators["pixel"].run(self.pixel_encoder, inputs["goal_pixel"], colour)
        seen = state["frames"], inputs["first"], colour, inputs["depth"]
        frames, features["tokens"] = self._accelerators["frames"].run(self._encode_frames, *seen)
        return features, {"frames": frames}

    def to_store(self, features: Rows) -> Rows:
        return {name: column if name == "goal" else column.astype("float16") for name, column in features.items()}

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        shape = (self.settings.denoising_steps, count, self._candidates, self.horizon.count, 3)
        return torch.randn(shape, generator=generator).transpose(0, 1)

    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        inputs = features["tokens"], self.goal_tokens(features), noise.transpose(0, 1)
        return self._accelerators["sampling"].run(self._sample_and_judge, *inputs)

    def forward(self, batch: Tensors) -> Tensors:
        return navol_loss(self, batch)

    def to_actions(self, paths: Tensor) -> Tensor:
        """Paths (..., H, 2) as the actions (..., H, 3) that the decoder reads."""
        return pad(paths - pad(paths, (0, 0, 1, -1)), (0, 1)) * _ACTION_SCALE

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
        context = self.context(visual, goals, self.diffusion.timesteps.expand(len(goals), -1))
        actions = self.diffusion.sample(lambda noisy, step: self.predict_noise(noisy, context, step), noises)
        scores = self.judge(actions, context) if actions.shape[1] > 1 else actions.new_zeros(actions.shape[:2])
        return actions[..., :2].cumsum(2) / _ACTION_SCALE, scores

    def _encode_frames(self, frames: Tensor, first: Tensor, colour: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the tokens of the colour frames to keep, and the tokens that the rest of the network reads."""
        encoder = self.rgbd_encoder
        kept = torch.where(first[:, None, None, None], self._blank, frames[:, 1:])
        with self._precision.autocast():  # The trunks take most of a step.
            new = encoder.colour_tokens(colour), encoder.depth_tokens(depth)
        frames = torch.cat([kept, torch.stack(new, dim=1)], dim=1)
        tokens = frames.flatten(1, 2)
        return frames[:, :-1], tokens if self.settings.train_compressor else encoder.compress(tokens)
