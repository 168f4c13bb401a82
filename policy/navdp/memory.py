"""The last colour frames of N robots, kept as tokens so that each is encoded once."""

from functools import partial

import torch
from torch import Tensor

from navol.arrays import Array, Rows
from navol.errors import NavolError
from navol.policy.acceleration import Accelerator
from navol.policy.navdp.encoders import GoalEncoder, RgbdEncoder
from navol.policy.navdp.frames import prepare_colour, prepare_depth, prepare_mark
from navol.policy.navdp.settings import NavdpSettings
from navol.types import Observation


class FrameMemory:
    """Runs all of the network that is frozen, and hands on what the rest reads.

    That is the `tokens` from the compressor or, if it is being trained, those for it; a point `goal`, if there is
    one; and the `goal_token` of an image or a pixel.
    """

    def __init__(
        self, settings: NavdpSettings, encoder: RgbdEncoder, goal_encoders: dict[str, GoalEncoder], count: int
    ) -> None:
        self._settings, self._encoder, self._device = settings, encoder, encoder.mean.device
        self._goal_encoders = goal_encoders
        self._accelerators = {name: Accelerator() for name in ("frames", *goal_encoders)}
        self._blank = blank_tokens(settings, encoder)
        self._frames = self._blank.expand(count, settings.memory_frames, -1, -1)

    def update(self, observation: Observation) -> Rows:
        size, kind = self._settings.image_size, observation.goal_kind
        rgb = self._tensor(observation.rgb, "a colour frame (rgb)")
        colour, depth = prepare_colour(rgb, size), prepare_depth(self._tensor(observation.depth, "depth"), size)
        features = {}
        if "point" in kind:
            features["goal"] = self._tensor(observation.goal, "a goal").float()
        if "image" in kind:
            picture = prepare_colour(self._tensor(observation.goal_image, "a goal_image"), size)
            features["goal_token"] = self._encode_goal("image", picture, colour)
        if kind == "pixel":
            mark = prepare_mark(self._tensor(observation.goal_pixel, "a goal_pixel"), rgb.shape[1], rgb.shape[2], size)
            features["goal_token"] = self._encode_goal("pixel", mark, colour)
        first = torch.tensor(observation.first, device=self._device)
        step = partial(encode_step, self._settings, self._encoder, self._blank)
        self._frames, features["tokens"] = self._accelerators["frames"].run(step, self._frames, first, colour, depth)
        return {name: tensor.cpu().numpy() for name, tensor in features.items()}

    def _encode_goal(self, kind: str, goal: Tensor, colour: Tensor) -> Tensor:
        return self._accelerators[kind].run(self._goal_encoders[kind], goal, colour)

    def _tensor(self, array: Array | None, name: str) -> Tensor:
        if array is None:
            raise NavolError(f"this navdp policy needs {name}")
        # The copy also straightens the negative strides of a frame whose channels were reversed.
        return torch.from_numpy(array.copy()).to(self._device)


def blank_tokens(settings: NavdpSettings, encoder: RgbdEncoder) -> Tensor:
    """An episode begins with a memory of black frames."""
    black = torch.zeros(1, 3, settings.image_size, settings.image_size, device=encoder.mean.device)
    return Accelerator().run(encoder.colour_tokens, black)[0]


def encode_step(
    settings: NavdpSettings,
    encoder: RgbdEncoder,
    blank: Tensor,
    frames: Tensor,
    first: Tensor,
    colour: Tensor,
    depth: Tensor,
) -> tuple[Tensor, Tensor]:
    """The tokens of the colour frames that are to be kept, and those that the rest of the network reads."""
    kept = torch.where(first[:, None, None, None], blank, frames[:, 1:])
    new = encoder.colour_tokens(colour), encoder.depth_tokens(depth)
    frames = torch.cat([kept, torch.stack(new, dim=1)], dim=1)
    tokens = frames.flatten(1, 2)
    return frames[:, :-1], tokens if settings.train_compressor else encoder.compress(tokens)
