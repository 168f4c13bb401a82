"""The JSON of a glTF or GLB file, and the arrays and images in its buffers."""

import base64
import json
from typing import Any

import numpy as np

from navol.arrays import Array, Floats
from navol.errors import require
from navol.scenes.readers.formats.scene_file import SceneFile
from navol.scenes.scene import MAX_TRIANGLES

Json = dict[str, Any]

_COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_JSON_START = 20
"""The byte offset of the JSON in a GLB file."""
_CHUNK_HEADER = 8


class GltfData:
    """Gives access to a file's JSON, accessors and images. Buffers are loaded when they are first needed."""

    def __init__(self, file: SceneFile) -> None:
        self._file = file
        self._buffers: dict[int, memoryview] = {}
        with file.path.open("rb") as stream:
            head = stream.read(_JSON_START)
            if head.startswith(b"glTF"):
                text = stream.read(int.from_bytes(head[12:16], "little")).rstrip(b"\0")
            else:
                is_text = file.path.suffix.lower() == ".gltf"
                require(is_text, f"{file.path} does not begin as a GLB file does: export it again")
                text = head + stream.read()
            self._binary_start = stream.tell() + _CHUNK_HEADER
        try:
            self.json: Json = json.loads(text)
        except UnicodeDecodeError:  # Some exporters write names in the system's own encoding.
            self.json = json.loads(text.decode("latin-1"))

    def accessor(self, index: int) -> Array:
        """Return an accessor's values (count, width), in the type in which they are stored."""
        accessor = self.json["accessors"][index]
        shape, dtype = (accessor["count"], _WIDTHS[accessor["type"]]), _COMPONENTS[accessor["componentType"]]
        if "bufferView" in accessor:
            values = self._array(accessor, shape, dtype)
        elif shape[0] <= 3 * MAX_TRIANGLES:
            values = np.zeros(shape, dtype)
        else:
            raise ValueError(f"accessor {index} has {shape[0]:,} values and no data")
        if sparse := accessor.get("sparse"):
            index_type = _COMPONENTS[sparse["indices"]["componentType"]]
            rows = self._array(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = values.copy()
            values[rows] = self._array(sparse["values"], (sparse["count"], shape[1]), dtype)
        return values

    def numbers(self, index: int, stored: Array | None = None) -> Floats:
        """Return an accessor's values as floats, scaled if it is normalized. `stored` gives decompressed values."""
        values = self.accessor(index) if stored is None else stored
        if values.dtype.kind == "f":
            return values
        if self.json["accessors"][index].get("normalized"):
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(float)

    def view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        start = view.get("byteOffset", 0)
        data = self._buffer(view["buffer"])[start : start + view["byteLength"]]
        if len(data) != view["byteLength"]:
            raise ValueError(f"buffer {view['buffer']} is cut short")
        return data

    def image(self, index: int) -> bytes | None:
        """Return the content of an image file. If it is missing or damaged, add a note and return None."""
        image = self.json["images"][index]
        if "bufferView" in image:
            picture = bytes(self.view(image["bufferView"]))
        elif not (uri := image.get("uri", "data:,")).startswith("data:"):
            return self._file.texture(uri)
        else:
            try:
                picture = _embedded(uri)
            except ValueError:
                picture = None
        kind = f" ({image['mimeType']})" if "mimeType" in image else ""
        return self._file.checked_texture(f"image {index}{kind}", picture)

    def _array(self, place: Json, shape: tuple[int, int], dtype: str) -> Array:
        size = np.dtype(dtype).itemsize
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or size * shape[1]
        view, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        if shape[0] and not 0 <= start <= len(view) - (shape[0] - 1) * stride - size * shape[1]:
            raise ValueError(f"an accessor reaches past the end of buffer view {place['bufferView']}")
        return np.ndarray(shape, dtype, view, start, (stride, size))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            buffer = self.json["buffers"][index]
            if (uri := buffer.get("uri")) is None:
                for name in buffer.get("extensions", ()):  # Meshopt leaves a buffer to be filled by decompression.
                    raise self._file.refusal(f"the extension {name}", "export it without")
                data = np.fromfile(self._file.path, np.uint8, offset=self._binary_start).data
            else:
                data = memoryview(_embedded(uri) if uri.startswith("data:") else self._file.need(uri).read_bytes())
            self._buffers[index] = data
        return self._buffers[index]


def _embedded(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2] + "==")  # Padding is often left off, and more does no harm.
