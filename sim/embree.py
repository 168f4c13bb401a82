"""Embree's packet tracing, called from compiled code.

embreex supplies the library but wraps only single rays. Camera rays are coherent, and go about twice as fast in
packets of eight, so this module binds the few functions of Embree 4's C interface that packets need.
"""

import ctypes
import os
import weakref
from ctypes import c_char_p, c_int, c_size_t
from functools import cache
from typing import Any

import numpy as np
from embreex import rtcore_scene

from navol.arrays import Array, Floats, kernel

PACKET = 8
# Rows of an RTCRayHit8.
ORIGIN = 0
DIRECTION = 4
FAR = 8
_MASK = 9
U = 15
V = 16
TRIANGLE = 17
_GEOMETRY = 18
_ROWS = 24
_TINY = np.float32(1e-9)
_TRIANGLES = 0  # RTC_GEOMETRY_TYPE_TRIANGLE
_INDICES = 0  # RTC_BUFFER_TYPE_INDEX
_VERTICES = 1  # RTC_BUFFER_TYPE_VERTEX
_UINT3 = 0x5003  # RTC_FORMAT_UINT3
_FLOAT3 = 0x9003  # RTC_FORMAT_FLOAT3
_WATERTIGHT = 1 << 2  # RTC_SCENE_FLAG_ROBUST
_COHERENT = 1 << 16  # RTC_RAY_QUERY_FLAG_COHERENT
_ALL_FEATURES = -1  # RTC_FEATURE_FLAG_ALL

_library = ctypes.CDLL(rtcore_scene.__file__)  # Its symbols include those of the Embree that it links to.


def _bind(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, _library))


_handle = c_size_t
intersect = _bind("rtcIntersect8", None, _handle, _handle, _handle, _handle)
_new_buffer = _bind("rtcSetNewGeometryBuffer", _handle, _handle, c_int, c_int, c_int, c_size_t, c_size_t)


@cache
def _device() -> int:
    """Return the process's Embree device.

    All threads are declared as user threads, so that `rtcJoinCommitScene` builds on the calling thread alone.
    `threads=1` would limit TBB for the whole process, and make a thread of any other user of Embree spin for ever.
    """
    cores = os.cpu_count()
    return _bind("rtcNewDevice", _handle, c_char_p)(f"threads={cores},user_threads={cores}".encode())


class Tracer:
    """An Embree scene of triangles (F, 3, 3), alive for as long as this object is."""

    def __init__(self, triangles: Floats) -> None:
        self.handle = _bind("rtcNewScene", _handle, _handle)(_device())
        weakref.finalize(self, _bind("rtcReleaseScene", None, _handle), self.handle)
        _bind("rtcSetSceneFlags", None, _handle, c_int)(self.handle, _WATERTIGHT)
        geometry = _bind("rtcNewGeometry", _handle, _handle, c_int)(_device(), _TRIANGLES)
        vertices = np.ascontiguousarray(triangles, np.float32).reshape(-1, 3)
        indices = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        for kind, layout, data in ((_VERTICES, _FLOAT3, vertices), (_INDICES, _UINT3, indices)):
            buffer = _new_buffer(geometry, kind, 0, layout, 12, len(data))
            if not buffer:
                raise MemoryError(f"Embree has no room for {len(indices):,} triangles")
            ctypes.memmove(buffer, data.ctypes.data, data.nbytes)
        _bind("rtcCommitGeometry", None, _handle)(geometry)
        _bind("rtcAttachGeometry", c_int, _handle, _handle)(self.handle, geometry)
        _bind("rtcReleaseGeometry", None, _handle)(geometry)
        _bind("rtcJoinCommitScene", None, _handle)(self.handle)
        if code := _bind("rtcGetDeviceError", c_int, _handle)(_device()):
            raise RuntimeError(f"Embree failed to build a scene, with error {code}")


@kernel
def new_packet() -> Floats:
    """Allocate an aligned RTCRayHit8, then a row for the mask of valid rays and one for the query's arguments."""
    memory = np.zeros((_ROWS + 4) * PACKET, np.float32)
    skip = (64 - np.int64(memory.ctypes.data) % 64) // 4
    packet = memory[skip : skip + (_ROWS + 2) * PACKET].reshape(_ROWS + 2, PACKET)
    words = packet.view(np.int32)
    words[_MASK], words[_ROWS] = -1, -1
    words[_ROWS + 1, 0], words[_ROWS + 1, 1] = _COHERENT, _ALL_FEATURES
    return packet


@kernel
def trace(function: Any, handle: int, packet: Floats, words: Array) -> None:
    """Trace a packet's rays, up to their `FAR`. `function` is `intersect`, and `words` the packet viewed as int32.

    Afterwards `FAR` holds the distances, in lengths of each direction, and `TRIANGLE` in `words` is -1 for a miss.
    """
    for ray in range(PACKET):
        words[TRIANGLE, ray] = words[_GEOMETRY, ray] = -1
        for axis in range(DIRECTION, DIRECTION + 3):
            # One component that is negative and almost zero makes all the rays of the packet miss.
            packet[axis, ray] = packet[axis, ray] if abs(packet[axis, ray]) > _TINY else _TINY
    address = np.int64(packet.ctypes.data)
    function(address + _ROWS * PACKET * 4, handle, address, address + (_ROWS + 1) * PACKET * 4)
