"""Camera frames of any size, to the squares (N, C, size, size) that the trunks read."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

_NEAREST_DEPTH, _FARTHEST_DEPTH = 0.1, 5.0
_MARK = 10
"""Pixels from a goal pixel to the edge of the square that marks it."""
_WEIGHT_BITS = 11

_bilinear = partial(interpolate, mode="bilinear")


def prepare_colour(pictures: Tensor, size: int) -> Tensor:
    """Letterbox pictures of bytes (N, H, W, 3), and scale them to the range 0 to 1."""
    return _letterbox(pictures.permute(0, 3, 1, 2), size, _bilinear_bytes) / 255


def prepare_depth(depth: Tensor, size: int) -> Tensor:
    """Letterbox depth frames (N, H, W) in metres, and zero what is outside the network's range."""
    square = _letterbox(depth[:, None].float().nan_to_num(0, 0, 0), size, _bilinear)
    return square * ((square >= _NEAREST_DEPTH) & (square <= _FARTHEST_DEPTH))


def prepare_mark(pixels: Tensor, height: int, width: int, size: int) -> Tensor:
    """A mask of a square around each pixel (N, 2) of a frame or, if that would touch a border, of a stripe along it."""
    column, row = pixels.long().T[..., None, None]
    columns, rows = torch.arange(width, device=pixels.device), torch.arange(height, device=pixels.device)[:, None]
    mask = (columns >= column - _MARK) & (columns < column + _MARK) & (rows >= row - _MARK) & (rows < row + _MARK)
    for touches, stripe in (  # In a corner, the later border wins.
        (row + _MARK >= height, rows >= height - _MARK),
        (column + _MARK >= width, columns >= width - _MARK),
        (row <= _MARK, rows < _MARK),
        (column <= _MARK, columns < _MARK),
    ):
        mask = torch.where(touches, stripe, mask)
    return _letterbox(mask[:, None].float(), size, interpolate)


def _letterbox(frames: Tensor, size: int, resize: Callable[[Tensor, tuple[int, int]], Tensor]) -> Tensor:
    height, width = (max(round(side * size / max(frames.shape[2:])), 1) for side in frames.shape[2:])
    above, beside = (size - height) // 2, (size - width) // 2
    padded = pad(resize(frames, (height, width)), (beside, beside, above, above))
    return padded if padded.shape[2:] == (size, size) else resize(padded, (size, size))


def _bilinear_bytes(frames: Tensor, shape: tuple[int, int]) -> Tensor:
    """Resize in OpenCV's fixed-point arithmetic, so that the network gets the same bytes as in NavDP."""
    (above, below, down), (left, right, across) = (
        _neighbours(old, new, frames.device) for old, new in zip(frames.shape[2:], shape, strict=True)
    )
    whole, total = 1 << _WEIGHT_BITS, torch.tensor(2)
    for rows, weight in ((frames[:, :, above], whole - down), (frames[:, :, below], down)):
        blended = rows[..., left] * (whole - across) + rows[..., right] * across
        total = total + (weight[:, None] * (blended >> 4) >> 16)
    return total >> 2


def _neighbours(old: int, new: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """For each new pixel along an axis: the old ones before and after it, and the latter's weight."""
    places = ((torch.arange(new, dtype=torch.float64, device=device) + 0.5) * old / new - 0.5).clamp(0, old - 1)
    return places.floor().long(), places.ceil().long(), (places.frac() * (1 << _WEIGHT_BITS)).round().int()
