"""Whether a robot senses its left and its right alike, so that mirrored data are data that it could have met."""

from dataclasses import replace

from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.types import Sensors


def is_symmetric(robot: Robot, sensors: Sensors) -> bool:
    """Whether those of the robot's sensors that are read would be the same in a mirror."""
    main, lidar = robot.cameras[:1], robot.lidar
    depth = main * sensors.depth + robot.more_cameras * sensors.more_cameras
    if not (_mirror_each_other(depth) and _mirror_each_other(main * sensors.colour)):
        return False
    return not (lidar and sensors.lidar) or (lidar.y == 0 and (lidar.fov == 360 or lidar.yaw % 180 == 0))


def _mirror_each_other(cameras: tuple[Camera, ...]) -> bool:
    mirrored = {replace(camera, y=-camera.y, yaw=_angle(-camera.yaw), roll=-camera.roll) for camera in cameras}
    return mirrored == {replace(camera, yaw=_angle(camera.yaw)) for camera in cameras}


def _angle(degrees: float) -> float:
    return round(degrees % 360, 6)
