"""The messages of services/rpc/policy.proto.

They are built from its compiled descriptor, which unlike generated code does not tie navol to one release of protobuf.
"""

from importlib.resources import files
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf import struct_pb2 as _struct  # noqa: F401 (it registers the file that ours imports)

_compiled = descriptor_pb2.FileDescriptorSet.FromString(files(__package__).joinpath("policy.binpb").read_bytes())
_file = descriptor_pool.Default().AddSerializedFile(_compiled.file[0].SerializeToString())

SERVICE = _file.services_by_name["Policies"]


class Version(NamedTuple):
    number: int
    size: int
    sha256: str
    best: bool

    @staticmethod
    def of(entry: Any) -> "Version":
        """From the message of the same name."""
        return Version(entry.number, entry.size, entry.sha256, entry.best)


def message(name: str, **fields: Any) -> Any:
    return message_factory.GetMessageClass(_file.message_types_by_name[name])(**fields)


def codecs(method: Any) -> tuple[Any, Any]:
    """The classes of a method's request and reply."""
    return message_factory.GetMessageClass(method.input_type), message_factory.GetMessageClass(method.output_type)
