"""What a robot knows of its surroundings, built from its sensors and odometry alone.

Every sensor's readings become metric obstacle points, so the network need not care which sensor made them. The points
are kept on an occupancy grid, and read as ranges all round, as a route to the goal, or as a local map.
"""

import numpy as np

from navol.arrays import Bools, Floats, Rows
from navol.errors import NavolError
from navol.mapping.drift import Drift
from navol.mapping.learned_perception import ColourSight, LearnedPerception
from navol.mapping.local_map import local_maps
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.people import PeopleTracker
from navol.mapping.perception import CameraSight, Perception, Sight, keep_nearest
from navol.mapping.route import RouteSearch
from navol.mapping.touches import VIEW_BINS, VIEW_SPAN, Touches
from navol.mapping.views import resized
from navol.robot.settings import Robot
from navol.types import Horizon, Observation


class ObstacleMemory:
    """The maps of `count` robots. With a `colour_size`, it also passes on the colour frame at that size."""

    def __init__(
        self,
        robot: Robot,
        horizon: Horizon,
        count: int,
        route: bool,
        colour_size: tuple[int, int] | None = None,
        local_map: bool = False,
    ) -> None:
        self._colour_size, self._local_map, self._had_odometry = colour_size, local_map, np.zeros(count, bool)
        self._touches, self._drift = Touches(robot, count), Drift(count, VIEW_BINS)
        self.perception, self.occupancy = Perception(robot, count), OccupancyMap(robot, count)
        self.route = RouteSearch(robot, horizon, count) if route else None
        self.people = PeopleTracker(robot, count) if robot.safety_filter else None
        self.sights: list[Sight] = []
        """What each depth camera and the lidar showed at the last step."""
        self.learned: LearnedPerception | None = None
        """Whoever runs a perception network sets it."""
        self.colour_sight: ColourSight | None = None
        self.view: Floats = np.full((count, VIEW_BINS, 2), np.inf)
        """The nearest points of all that in front of each robot, as in `keep_nearest`."""

    def update(self, observation: Observation) -> Rows:
        """Add a step's readings to the map. Returns the `scan`, the robots' motion, and the `route` or `map` if wanted.

        With no pose, earlier readings cannot be placed, so the map then holds only the present ones.
        """
        active = np.full(len(observation.first), observation.active)
        anew = observation.first | ~observation.odometry | ~self._had_odometry
        self._had_odometry[:], self.sights = observation.odometry, self.perception.look(observation)
        for sight in self.sights:
            if isinstance(sight, CameraSight):
                anew |= sight.misread
        anew &= active
        odometry = observation.pose
        observation = observation.changed(pose=self._drift.corrected(odometry, anew, observation.calibrated))
        moved = self.occupancy.place(observation.pose, active, anew)
        self.view = with_people = self._nearest()
        if self.people:
            self.people.update(self.sights, observation, self.occupancy, anew)
            self.view = self._nearest() if self.people.forecasts.size else with_people
        self._drift.learn(self.view)  # Predicted points are too rough for that.
        self.colour_sight = self._predict(observation, with_people, anew)
        by_colour = observation.ranges is None and not np.all(observation.has_depth)
        slips: Floats = np.zeros((len(anew), 2))
        if by_colour and self.colour_sight and self.learned:
            turns, slips = self.learned.check_odometry(self.colour_sight, odometry, observation.pose, anew)
            self._drift.learn_turns(*turns)
        predicted: list[Sight] = [self.colour_sight] if self.colour_sight else []
        self.occupancy.add(self.sights + predicted, self._had_odometry)
        touched = self._touches.mark(self.occupancy, observation, self.view, slips, anew)
        keep_nearest(self.view, predicted, VIEW_SPAN)
        features: Rows = {
            "scan": self.occupancy.scans().astype(np.float16),
            "goal": observation.goal.astype(np.float32),
            "velocity": observation.velocity.astype(np.float16),
            "odometry": self._had_odometry[:, None].astype(np.float16),
        }
        if self.route:
            for slot in touched:
                self.route.invalidate(slot)
            features |= self.route.update(
                self.occupancy, observation.goal, anew, moved, observation.elapsed, observation.tolerance
            )
        if self._local_map:
            features["map"] = local_maps(self.occupancy.grids, self.occupancy.poses)
        if self._colour_size:
            if observation.rgb is None:
                raise NavolError("this compact policy needs a colour frame (rgb)")
            features["rgb"] = resized(observation.rgb, *self._colour_size)
        return features

    def _nearest(self) -> Floats:
        view = np.full_like(self.view, np.inf)
        keep_nearest(view, self.sights, VIEW_SPAN)
        return view

    def _predict(self, observation: Observation, measured: Floats, anew: Bools) -> ColourSight | None:
        """What is `measured` includes people, or colour would put them on the map."""
        if self.learned is None or observation.rgb is None:
            return None
        main = self.sights[0] if observation.depth is not None else None
        depth = main if isinstance(main, CameraSight) else None
        return self.learned.look(observation, depth, (measured, VIEW_SPAN), anew)
