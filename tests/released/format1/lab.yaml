image: lab.png
resolution: 0.1
origin: [-4, -4, 0]
free_thresh: 0.196
occupied_thresh: 0.65
negate: 0
