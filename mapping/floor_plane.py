"""Finds the floor in depth frames, and so each camera's true height, pitch and roll.

One degree of pitch lifts the floor by 7 cm at a distance of 4 m, which is enough to make it an obstacle. No camera is
mounted that well, and a robot rocks as it drives. So the floor is fitted anew in every frame.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.mapping.least_squares import observed, prior, solved
from navol.robot.camera import HEIGHT, PITCH, ROLL, pixel_slopes, rotation

_HEIGHT_ERROR, _PITCH_ERROR, _ROLL_ERROR, _SPREAD, _SUPPORT, _OFFSET, _RIVAL, _DOUBT, _FIELDS = range(9)
"""What is learned of a camera: the mean errors of its stated mount; the radians by which single frames differ from
those; the number of frames that had plenty of floor; by how much its stated height has been found far off; and the
height above a plane that was seen in place of the floor, with the share of the evidence that would make it the floor.
"""
_FIRST_SPREAD = math.radians(2.5)
_SETTLED = 12
"""Frames with a floor, after which a plane at another height is a platform or a drop, and not the floor."""
_HEIGHT_GATE = 0.07
"""Metres by which a stated height is readily believed to be wrong."""
_RIVAL_TURN, _RIVAL_SECONDS = 2.5, 10.0
"""A plane beyond that is the floor only if nothing else is seen in a turn of these radians, or for this long."""
_PLENTY = 40
"""Samples that make a floor certain."""
_FEWEST_SAMPLES = 8
_HYPOTHESES = 20


class FloorPlane:
    """What has been learned about the mount of one camera on each of `count` robots."""

    def __init__(self, count: int) -> None:
        self._learned = np.zeros((count, _FIELDS))

    @property
    def settled(self) -> Bools:
        """(N,) where the floor has been seen often enough to be sure of it."""
        return self._learned[:, _SUPPORT] >= _SETTLED

    @property
    def errors(self) -> Floats:
        """(N, 3) the true height (m), pitch and roll (radians) minus the stated ones, or zeros until `settled`."""
        return self._learned[:, :_SPREAD] * self.settled[:, None]

    def reset(self, slots: Bools) -> None:
        self._learned[slots] = 0.0

    def correct(
        self, slots: Array, depth: Floats, intrinsics: Floats, eyes: Floats, seconds: float, turn_rates: Floats
    ) -> tuple[Floats, Bools]:
        """Replace the stated height, pitch and roll in `eyes` (N, 6) with those that the frames show.

        Returns the radians (N,) by which each may still be wrong, and for which robots (N,) the floor has turned out to
        be at quite another height than earlier frames were read with.
        """
        return _correct(self._learned, slots, depth, intrinsics, eyes, seconds, turn_rates)


@kernel
def _correct(
    states: Floats, slots: Array, depth: Floats, intrinsics: Floats, eyes: Floats, seconds: float, turn_rates: Floats
) -> tuple[Floats, Bools]:
    slacks, moved = np.zeros(len(eyes)), np.zeros(len(eyes), np.bool_)
    for n in slots:
        state, eye = states[n], eyes[n]
        seen, settled = state[_SUPPORT] > 0, state[_SUPPORT] >= _SETTLED
        spread = state[_SPREAD] if seen else _FIRST_SPREAD
        height, pitch = eye[HEIGHT] + state[_HEIGHT_ERROR], eye[PITCH] + state[_PITCH_ERROR]
        roll = eye[ROLL] + state[_ROLL_ERROR]
        samples = floor_samples(depth[n], intrinsics[n], pitch, roll, max(4.5, 6 * height))
        stated, slope, sure = eye[HEIGHT] + state[_OFFSET], 0.14 if settled else 0.5, 0.004 if settled else 0.03
        gate = 0.035 if settled else 2 * _HEIGHT_GATE if seen else _HEIGHT_GATE
        inliers, found, rise, lean, slack = fit_floor(samples, height, gate, slope, sure, max(spread, 0.01))
        if (
            inliers >= (_FEWEST_SAMPLES if math.hypot(rise, lean) < 0.12 else _PLENTY)
            and abs(found - stated) < _HEIGHT_GATE
        ):
            state[_DOUBT] = 0.0
        else:
            inliers, found, rise, lean, slack = fit_floor(samples, height, 1.5 * height, slope, 1.0, 1.0)
            expected = abs(found - stated) < _HEIGHT_GATE  # Then it was something low that passed for the floor.
            if inliers >= _PLENTY and (found > height if expected else not settled):
                evidence = (
                    2 * seconds if expected else seconds * (1 / _RIVAL_SECONDS + abs(turn_rates[n]) / _RIVAL_TURN)
                )
                state[_DOUBT] = evidence + state[_DOUBT] * (abs(found - state[_RIVAL]) < 0.03)
                state[_RIVAL] = found
            if state[_DOUBT] < 1:
                eye[HEIGHT], eye[PITCH], eye[ROLL], slacks[n] = height, pitch, roll, 2 * spread
                continue
            state[_OFFSET] += 0.0 if expected else found - stated
            state[_SUPPORT], state[_DOUBT], moved[n] = 0.0, 0.0, True
        true_pitch, true_roll = tilt_of(pitch, roll, rise, lean)
        weight = 1.0 if inliers >= _PLENTY else (inliers / _PLENTY) ** 2
        surprise = (true_pitch - pitch) ** 2 + (true_roll - roll) ** 2 if state[_SUPPORT] >= 1 else spread**2
        state[_SUPPORT] += weight
        gain = weight / min(max(state[_SUPPORT], 1.0), 20.0)
        state[_SPREAD] = math.sqrt(spread**2 + 0.1 * weight * (surprise - spread**2))
        state[_HEIGHT_ERROR] += max(gain, 0.3 * weight) * (found - height)
        state[_PITCH_ERROR] += gain * (true_pitch - pitch)
        state[_ROLL_ERROR] += gain * (true_roll - roll)
        eye[HEIGHT], eye[PITCH], eye[ROLL], slacks[n] = found, true_pitch, true_roll, slack
    return slacks, moved


@kernel
def floor_samples(depth: Floats, intrinsics: Floats, pitch: float, roll: float, reach: float) -> Floats:
    """Points (3, S) below the camera, up to a depth of `reach`, at which the surface is roughly level.

    They are ahead of, to the left of and above the camera, if it has this pitch and roll.
    """
    height, width = depth.shape
    left, up = pixel_slopes(intrinsics, width, height)
    axes = rotation(0.0, pitch, roll)
    across, down = max(width // 16, 1), max(height // 32, 1)
    samples, count = np.empty((3, (width // across + 1) * (height // down + 1))), 0
    for column in range(across // 2, width, across):
        last_x = last_y = last_z = 0.0
        was_level = False
        for row in range(height - 1, -1, -down):
            rise = axes[2, 0] + axes[2, 1] * left[column] + axes[2, 2] * up[row]
            if rise > 0.05:
                break
            distance = depth[row, column]
            x = distance * (axes[0, 0] + axes[0, 1] * left[column] + axes[0, 2] * up[row])
            y = distance * (axes[1, 0] + axes[1, 1] * left[column] + axes[1, 2] * up[row])
            z = distance * rise
            # One level step may be from the top of something to what lies behind it.
            level = 0.01 < last_x < min(x, reach) and abs(z - last_z) < 0.65 * (x - last_x)
            if level and (was_level or row == height - 1 - down):
                samples[0, count], samples[1, count], samples[2, count] = last_x, last_y, last_z
                count += 1
            last_x, last_y, last_z, was_level = x, y, z, level
    return np.ascontiguousarray(samples[:, :count])


@kernel
def fit_floor(
    samples: Floats, height: float, gate: float, slope: float, height_error: float, slope_error: float
) -> tuple[int, float, float, float, float]:
    """Fit the plane z = rise * x + lean * y - height to samples (3, S), by RANSAC and then weighted least squares.

    Only planes within `gate` of `height`, and no steeper than `slope`, are tried. The two errors are the standard
    deviations of the belief in a level plane at `height`, which settles what a narrow strip of floor leaves open.
    Returns the number of inliers, the camera's distance from the plane, `rise`, `lean`, and the slope's uncertainty.
    """
    count = samples.shape[1]
    if count < _FEWEST_SAMPLES:
        return 0, height, 0.0, 0.0, 0.0
    xs, ys, zs = samples[0], samples[1], samples[2]
    precisions = 1 / (height * (0.025 + 0.005 * xs / height)) ** 2
    best, plane = 0.0, (height, 0.0, 0.0)
    for attempt in range(_HYPOTHESES):
        trial = _hypothesis(samples, height, attempt) if attempt else (height, 0.0, 0.0)
        if not (abs(trial[0] - height) < gate and abs(trial[1]) < slope and abs(trial[2]) < slope):
            continue
        score = 0.0
        for k in range(count):
            above = zs[k] + trial[0] - trial[1] * xs[k] - trial[2] * ys[k]
            misfit = above * above * precisions[k]
            score += max(1 - misfit, 0.0) - (above < 0) * (misfit > 9)  # Little lies below a floor.
        if score > best:
            best, plane = score, trial
        if best > 0.85 * count:
            break
    if best == 0:
        return 0, height, 0.0, 0.0, 0.0
    inliers, slack = 0, 0.0
    for _ in range(3):
        equations, inliers = prior((height, 0.0, 0.0), (height_error, slope_error, slope_error)), 0
        for k in range(count):
            misfit = (zs[k] + plane[0] - plane[1] * xs[k] - plane[2] * ys[k]) ** 2 * precisions[k]
            if misfit < 2:
                equations = observed(equations, (-1.0, xs[k], ys[k]), zs[k], 4 * precisions[k] * (1 - misfit / 2))
                inliers += 1
        plane, variances = solved(equations)
        slack = 1.5 * math.sqrt(variances[1] + variances[2] / 2)
    return inliers, plane[0] / math.sqrt(1 + plane[1] ** 2 + plane[2] ** 2), plane[1], plane[2], slack


@kernel
def _hypothesis(samples: Floats, height: float, attempt: int) -> tuple[float, float, float]:
    """The plane through three samples or, at every other attempt, through two and the expected point under the camera.

    They are chosen by a low-discrepancy sequence, so that the same frame always gives the same floor.
    """
    count = samples.shape[1]
    i, j, k = int(attempt * 0.8192 % 1 * count), int(attempt * 0.6710 % 1 * count), int(attempt * 0.5497 % 1 * count)
    x, y, z = (samples[0, k], samples[1, k], samples[2, k]) if attempt % 2 else (0.0, 0.0, -height)
    ax, ay, az = samples[0, i] - x, samples[1, i] - y, samples[2, i] - z
    bx, by, bz = samples[0, j] - x, samples[1, j] - y, samples[2, j] - z
    area = ax * by - ay * bx
    if abs(area) < 1e-9:
        return np.inf, 0.0, 0.0
    rise, lean = (az * by - ay * bz) / area, (ax * bz - az * bx) / area
    return rise * x + lean * y - z, rise, lean


@kernel
def tilt_of(pitch: float, roll: float, rise: float, lean: float) -> tuple[float, float]:
    """The true pitch and roll of a camera whose floor has these slopes if it is read with `pitch` and `roll`."""
    axes = rotation(0.0, pitch, roll)
    normal = axes[2] - rise * axes[0] - lean * axes[1]
    return math.atan2(-normal[0], math.hypot(normal[1], normal[2])), math.atan2(normal[1], normal[2])
