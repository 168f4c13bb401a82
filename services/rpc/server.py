"""The server of policy.proto, with standard health and reflection."""

import hmac
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from navol.errors import NavolError
from navol.runtime.remote.credentials import read_file, read_token
from navol.runtime.remote.messages import SERVICE, codecs, message
from navol.services.metrics import Status
from navol.services.rpc.access import Listener
from navol.services.rpc.store import PolicyStore
from navol.text import printable

_CHUNK_BYTES = 512 << 10
_CALLS, _WATCHES = 512, 256
"""The most that are served at once. More get RESOURCE_EXHAUSTED."""
_WATCH_SECONDS = 0.25
_GRACE_SECONDS = 30.0
_LAST_CALL_SECONDS = 1.0
"""How long a closing server waits, so that a watcher can still begin to fetch the last version."""


class _Policies:
    def __init__(self, store: PolicyStore, status: Callable[[], Status]) -> None:
        self._store, self._status = store, status
        self._watches = threading.Semaphore(_WATCHES)
        self.closing, self.watched = threading.Event(), False

    def GetPolicy(self, request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        if not re.fullmatch(r"|latest|best|[0-9]{1,18}", request.version):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the version must be latest, best or a number")
        try:
            with self._store.open(request.version or "latest") as (version, file):
                known = request.known_sha256 == version.sha256
                yield message("PolicyChunk", version=version._asdict(), not_modified=known)
                while not known and (data := file.read(_CHUNK_BYTES)):
                    yield message("PolicyChunk", data=data)
        except LookupError as error:
            context.abort(grpc.StatusCode.NOT_FOUND, str(error))
        except NavolError as error:
            context.abort(grpc.StatusCode.DATA_LOSS, printable(str(error)))

    def ListVersions(self, request: Any, context: grpc.ServicerContext) -> Any:
        try:
            return message("VersionList", versions=[version._asdict() for version in self._store.versions()])
        except NavolError as error:
            context.abort(grpc.StatusCode.DATA_LOSS, printable(str(error)))

    def WatchVersions(self, request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        if not self._watches.acquire(blocking=False):
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{_WATCHES} callers are watching already")
        name, sent, closing = "best" if request.best else "latest", None, False
        self.watched = True
        try:
            while context.is_active():
                with suppress(LookupError, NavolError), self._store.open(name) as (version, _):
                    if (version.number, version.sha256) != sent:
                        sent = version.number, version.sha256
                        yield message("Version", **version._asdict())
                if closing:  # Only after one more look, so that a run's last version is announced.
                    return
                closing = self.closing.wait(_WATCH_SECONDS)
        finally:
            self._watches.release()

    def GetStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        metrics = dict(self._status())
        reply = message("Status", state=metrics.pop("state"))
        reply.metrics.update(metrics)
        return reply


class _TokenCheck(grpc.ServerInterceptor):
    """Health checks alone need no token, as load balancers have none."""

    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        offered = dict(details.invocation_metadata).get("authorization", "").encode()
        if details.method == f"/{health.SERVICE_NAME}/Check" or hmac.compare_digest(offered, self._expected):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        )


def check_port(listener: Listener) -> None:
    """Say in a plain line, and early, what gRPC would say in a log of its own."""
    host = listener.host.strip("[]")
    try:
        socket.create_server((host, listener.port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise NavolError(f"cannot listen on {host}:{listener.port}: {error.strerror}; choose another --port") from error


@contextmanager
def policy_server(listener: Listener, store: PolicyStore, status: Callable[[], Status]) -> Iterator[str]:
    """Serve for the length of the block, and then let downloads finish. Yields HOST:PORT."""
    listener.check()
    check_port(listener)
    server = grpc.server(
        ThreadPoolExecutor(_CALLS),
        interceptors=[_TokenCheck(read_token(listener.token_file))] if listener.token_file else [],
        # Without the first, two servers would share a port in silence.
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 64 << 10)],
        maximum_concurrent_rpcs=_CALLS,
    )
    policies, handlers = _Policies(store, status), {}
    for method in SERVICE.methods:
        request, reply = codecs(method)
        handler = (
            grpc.unary_stream_rpc_method_handler if method.server_streaming else grpc.unary_unary_rpc_method_handler
        )
        handlers[method.name] = handler(getattr(policies, method.name), request.FromString, reply.SerializeToString)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)])
    checks = health.HealthServicer()
    checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

    host = f"[{listener.host.strip('[]')}]" if ":" in listener.host else listener.host
    if listener.tls_cert and listener.tls_key:
        credentials = grpc.ssl_server_credentials([(read_file(listener.tls_key), read_file(listener.tls_cert))])
        port = server.add_secure_port(f"{host}:{listener.port}", credentials)
    else:
        port = server.add_insecure_port(f"{host}:{listener.port}")
    server.start()
    try:
        yield f"{host}:{port}"
    finally:
        policies.closing.set()
        checks.enter_graceful_shutdown()
        time.sleep(_LAST_CALL_SECONDS * policies.watched)
        server.stop(_GRACE_SECONDS).wait()
