# Conditions with only the mount and the field of view of `realistic`.
dynamics: 0
command_delay: 0
depth_noise: 0
depth_holes: 0
odometry_drift: 0
goal_error: 0
obstacles: 0
lighting: 0
materials: 0
