"""Notices from colour frames that a robot stands still while its odometry counts on, as its wheels slip.

Between two views, each pixel below the horizon votes for whichever explains it: that the floor has gone by as the
odometry says, or that the camera has only turned.
"""
