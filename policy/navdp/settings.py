"""The settings of `navdp`. The default sizes are those of the published network."""

from dataclasses import dataclass
from typing import Literal

from navol.errors import require, require_within

NOISE_LEVELS = 10
PATCH = 14
"""Pixels along the side of what a trunk makes one token of."""
TRUNK_HEAD_WIDTH = 64
_LIMITS = {
    "denoising_steps": (2, NOISE_LEVELS),
    "candidates": (1, 256),
    "collecting_candidates": (1, 256),
    "render_width": (8, 2048),
    "critic_weight": (0, 100),
    "dropout": (0, 0.9),
    "width": (TRUNK_HEAD_WIDTH, 1024),
    "trunk_width": (TRUNK_HEAD_WIDTH, 1024),
    "trunk_layers": (1, 24),
    "layers": (1, 64),
    "image_size": (PATCH, 518),
    "memory_frames": (1, 32),
}


@dataclass(frozen=True)
class NavdpSettings:
    denoising_steps: int = NOISE_LEVELS
    """With fewer than 10 the sampler skips noise levels. Training is the same."""
    candidates: int = 16
    collecting_candidates: int = 1
    """Candidates while rows are collected for training. A single one needs no critic."""
    clip_goal: bool = False
    """Keep a point goal within 0 to 10 m ahead and 10 m to either side, as NavDP does and NavOL does not."""
    render_width: int = 224
    """Width of the simulated frames. Their height follows from the camera's fields of view."""

    train_compressor: bool = True
    """Whether the token compressor and the point encoder learn. The trunks never do."""
    critic_paths: Literal["expert", "all"] = "all"
    """What the critic learns from: the expert's paths alone, as in the paper, or the policy's and bent ones too."""
    critic_weight: float = 0.1
    dropout: float = 0.1

    trunk: str = "facebook/dinov2-small"
    """The DINOv2 model, on the Hugging Face hub or in a folder, that the trunks of a new policy start from."""
    all_goals: bool = False
    """Whether it has NavDP's encoders of image and pixel goals. They come only from a file."""
    width: int = 384
    trunk_width: int | None = None
    """By default `width`. If the two differ, the compressor begins with a linear layer from one to the other."""
    trunk_layers: int = 12
    layers: int = 16
    """Layers of the decoder that the denoiser and the critic share."""
    image_size: int = 224
    memory_frames: int = 8

    def __post_init__(self) -> None:
        require_within(self, _LIMITS)
        for name, width in (("width", self.width), ("trunk_width", self.token_width)):
            require(width % TRUNK_HEAD_WIDTH == 0, f"{name} must be a multiple of {TRUNK_HEAD_WIDTH}, not {width}")
        require(self.image_size % PATCH == 0, f"image_size must be a multiple of {PATCH}, not {self.image_size}")

    @property
    def token_width(self) -> int:
        """The width of a trunk's tokens."""
        return self.trunk_width or self.width

    @property
    def frame_tokens(self) -> int:
        """Tokens that a trunk makes of one frame."""
        return (self.image_size // PATCH) ** 2

    @property
    def visual_tokens(self) -> int:
        """Tokens that the compressor makes of all the frames."""
        return 16 * self.memory_frames
