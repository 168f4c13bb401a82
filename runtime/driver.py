"""The stages from an observation to a plan: stops, map, network, selector, and what overrules the network."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from navol.arrays import Bools, Floats, Rows
from navol.errors import NavolError
from navol.mapping.learned_perception import LearnedPerception
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.mapping.views import fitted, thinned
from navol.policy.engine import Engine
from navol.policy.preprocessing import Preprocessing
from navol.robot.safety import stopping_reach
from navol.runtime.arrival import Arrival
from navol.runtime.avoidance import Avoidance
from navol.runtime.blindness import Blindness
from navol.runtime.dead_reckoning import DeadReckoning
from navol.runtime.no_way import NoWay
from navol.runtime.selector import Selector
from navol.runtime.steering import Orders
from navol.runtime.stops import Stops, finite
from navol.runtime.tight_places import TightPlaces
from navol.types import ALL_DEPTH, GoalKind, Observation, Plan

_FAR_GOAL = 1e4
"""Metres to which a goal is brought in, so that it fits single precision."""


class PolicyDriver:
    """For `count` robots that are driven by the network in `engine`."""

    def __init__(self, engine: Engine, count: int, seed: int, always_plan: bool = False) -> None:
        """While all its robots are stopped it runs no network, unless it must `always_plan`, as training needs."""
        model, robot = engine.model, engine.model.robot
        self.engine, self._always_plan = engine, always_plan
        self.inputs: Rows = {}
        """What the memory gave the network at the last step."""
        self.state = engine.new_state(count, seed)
        self._memory = memory = model.new_memory(count)
        self.map = memory if isinstance(memory, ObstacleMemory) else ObstacleMemory(robot, model.horizon, count, False)
        """The model's memory if that is a map. The safety filter needs one in any case."""
        if model.perceives:
            self.map.learned = LearnedPerception(robot, count, engine.perceive)
        self.blindness = Blindness(robot, model.sensors, model.perceives, count)
        self._stops, self._selector = Stops(robot, model.sensors, model.perceives, count), Selector(model, count)
        self._reckoning = DeadReckoning(robot, count, self.map.view.shape[1])
        self._arrival, self._no_way, self._tight = Arrival(robot, count), NoWay(robot, count), TightPlaces(robot, count)
        self._avoidance = Avoidance(robot, model.horizon, count)
        # A new episode or a bump holds through any stops, until the map or the network has had a step of it.
        self._new_to_map, self._new_to_network, self._bumped = np.zeros((3, count), bool)

    def plan(self, observation: Observation) -> Plan:
        model = self.engine.model
        check_goal_kind(model, observation.goal_kind)
        wanted = np.full(len(observation.first), observation.active)
        if self._memory is self.map:
            observation = self._reckoning.complete(observation, self.map.view[..., 0])
        self._new_to_map |= observation.first
        self._new_to_network |= observation.first
        self._bumped |= observation.bumped
        orders = Orders(self._stops.check(observation.of(model.sensors)))
        if idle := self._all_stopped(orders, wanted):
            return idle

        observation = finite(observation) if orders else observation
        goals = observation.goal * _FAR_GOAL / np.hypot(*observation.goal.T).clip(_FAR_GOAL)[:, None]
        observation = observation.changed(first=self._new_to_map, bumped=self._bumped, goal=goals)
        self._new_to_map, self._bumped = np.zeros((2, len(wanted)), bool)
        seen = fitted(observation, model.sensors, model.frame_size)
        if self._memory is self.map:
            self.inputs = self.map.update(seen)
        else:
            self.map.update(fitted(observation, ALL_DEPTH, partial(thinned, sensors=ALL_DEPTH)))
        orders, top_speeds = self._supervise(seen, orders)
        if idle := self._all_stopped(orders, wanted):
            return idle

        first, self._new_to_network = self._new_to_network, np.zeros_like(wanted)
        if self._memory is not self.map:
            self.inputs = self._memory.update(seen.changed(first=first))
        candidates, critic = self.engine.propose(self.inputs, self.state, wanted)
        if not np.isfinite(candidates.sum()):
            broken = np.flatnonzero(np.count_nonzero(~np.isfinite(candidates), axis=(1, 2, 3))).tolist()
            orders = dict.fromkeys(broken, "the policy's path is not finite") | orders
        plan, orders = self._choose(seen, candidates, critic, first, orders)
        plan = replace(
            plan,
            obstacles=plan.obstacles if model.robot.safety_filter else None,
            top_speeds=top_speeds if plan.top_speeds is None else np.minimum(top_speeds, plan.top_speeds),
        )
        commands = {slot: order for slot, order in orders.items() if not isinstance(order, str)}
        return plan.overruled(commands).stopping(_reasons(orders))

    def estimate_remaining(self) -> Floats | None:
        """The metres (N,) that the network believed were left at its last step, if it predicts them."""
        return self.engine.estimate_remaining(self.state)

    def remaining(self, slot: int, goal: Floats) -> float:
        """Metres that a robot believes are left to its `goal`: along its route, or else by the network's estimate."""
        if self.map.route:
            return self.map.route.length(slot, self.map.occupancy, goal)
        estimates = self.estimate_remaining()
        return max(math.hypot(*goal), 0.0 if estimates is None else float(estimates[slot]))

    def _supervise(self, seen: Observation, orders: Orders) -> tuple[Orders, Floats]:
        """Add the orders that do not depend on the network. Also returns the robots' top speeds (N,)."""
        blindness, too_close = self.blindness.check(seen, self.map)
        if "point" not in seen.goal_kind:
            return blindness | orders, np.where(too_close, 0.0, np.inf)
        arrivals, top_speeds = self._arrival.check(seen, self.map)
        arrived = _reasons(arrivals)
        # A robot needs its sensors to move, but not to have arrived. A fault comes before all.
        orders = arrivals | blindness | arrived | orders
        if self.map.route:
            resting = list({*_reasons(orders), *blindness, *np.flatnonzero(self._avoidance.engaged).tolist()})
            self.map.perception.wary &= ~self.map.route.no_way  # With no other way, a dark stretch must be floor.
            orders |= self._no_way.check(seen, self.map.occupancy, self.map.route, resting, list(arrived))
        return orders, np.where(too_close, 0.0, top_speeds)

    def _choose(
        self, seen: Observation, candidates: Floats, critic: Floats, first: Bools, orders: Orders
    ) -> tuple[Plan, Orders]:
        """The plan, with the points to keep clear of, and all orders. Only a policy with a route can manoeuvre."""
        occupancy, route = self.map.occupancy, self.map.route
        reach = stopping_reach(self.engine.model.robot, seen.age + float(np.max(seen.delay)) + seen.elapsed)
        obstacles, people = occupancy.obstacles(reach), self.map.people.forecasts if self.map.people else None
        if route is None:
            plan = self._selector.choose(candidates, critic, self.inputs, seen.pose, first)
            plan = replace(plan, obstacles=obstacles, people=people)
            return plan, self._avoidance.check(seen, self.map, plan, list(orders)) | orders
        known, paths = obstacles.shape[1], np.concatenate([candidates, route.paths[:, None]], axis=1)
        slacks, unknown = self._tight.slacks(paths, obstacles, seen), self._tight.unknown(occupancy, seen, reach)
        if self.engine.model.robot.footprint.length:
            # The corners of a box swing out where no camera looks, so only a careful manoeuvre may enter the unknown.
            slacks = np.minimum(slacks, self._tight.slacks(paths, unknown, seen, 0.4))
            obstacles = np.concatenate([obstacles, unknown], axis=1)
        plan = self._selector.choose(candidates, critic, self.inputs, seen.pose, first, slacks[:, :-1])
        plan = replace(plan, people=people)
        dodges = self._avoidance.check(seen, self.map, plan, list(orders))
        chosen_and_route = np.column_stack([slacks[np.arange(len(slacks)), plan.scores.argmax(1)], slacks[:, -1]])
        on_route, manoeuvres = self._tight.check(
            seen, occupancy, route, chosen_and_route, [*orders, *dodges], self._no_way.seconds_there
        )
        waypoints = np.where(on_route[:, None, None], route.paths, plan.waypoints)
        orders = manoeuvres | orders
        obstacles[[slot for slot in orders if not route.no_way[slot]], known:] = np.inf
        top_speeds = self._tight.cautious_speeds(waypoints, unknown, seen)
        top_speeds[list(dodges)] = np.inf
        return replace(plan, waypoints=waypoints, obstacles=obstacles, top_speeds=top_speeds), dodges | orders

    def _all_stopped(self, orders: Orders, wanted: Bools) -> Plan | None:
        stopped = _reasons(orders)
        if stopped and not self._always_plan and stopped.keys() >= set(np.flatnonzero(wanted).tolist()):
            return Plan.of(np.zeros((len(wanted), self.engine.model.horizon.count, 2))).stopping(stopped)
        return None


def _reasons(orders: Orders) -> dict[int, str]:
    return {slot: order for slot, order in orders.items() if isinstance(order, str)}


def check_goal_kind(model: Preprocessing, kind: GoalKind) -> None:
    if kind not in model.goal_kinds:
        known = ", ".join(map(repr, model.goal_kinds))
        raise NavolError(f"this {model.name} policy takes no goal of the kind {kind!r}, only {known}")
