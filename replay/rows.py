"""Named NumPy columns to and from Arrow record batches, without copying."""

import numpy as np
import pyarrow as pa

from navol.arrays import Array, Rows

FORMAT = 1
STAMPS = ("scene", "episode", "policy_version")
"""The columns that say where a row came from. The model reads the others."""
_METADATA = {"navol.format": str(FORMAT)}


def to_arrow(rows: Rows) -> pa.RecordBatch:
    """Make a record batch. Columns with several axes become fixed-shape tensors, and bytes become fixed-size binary."""
    return pa.record_batch([_column(array) for array in rows.values()], names=list(rows), metadata=_METADATA)


def from_arrow(batch: pa.RecordBatch) -> Rows:
    """Return read-only NumPy views of a batch's columns, by name."""
    return {name: _array(column) for name, column in zip(batch.schema.names, batch.columns, strict=True)}


def format_of(batch: pa.RecordBatch) -> int | None:
    version = (batch.schema.metadata or {}).get(b"navol.format")
    return None if version is None else int(version)


def _column(array: Array) -> pa.Array:
    array = np.ascontiguousarray(array)
    if array.dtype.kind == "S":
        return pa.Array.from_buffers(pa.binary(array.itemsize), len(array), [None, pa.py_buffer(array)])
    if array.ndim == 1:
        return pa.array(array)
    storage = pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), int(np.prod(array.shape[1:])))
    return pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(storage.type.value_type, array.shape[1:]), storage)


def _array(column: pa.Array) -> Array:
    if pa.types.is_fixed_size_binary(column.type):
        width = column.type.byte_width
        return np.frombuffer(column.buffers()[1], f"S{width}", len(column), column.offset * width)
    return column.to_numpy_ndarray() if isinstance(column, pa.FixedShapeTensorArray) else column.to_numpy()
