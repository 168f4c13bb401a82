# Conditions with only other materials and lighting.
materials: 1
lighting: 0.6
dynamics: 0
command_delay: 0
depth_noise: 0
depth_holes: 0
odometry_drift: 0
goal_error: 0
obstacles: 0
field_of_view: 0
mounts: {height: [0, 0], pitch: [0, 0]}
