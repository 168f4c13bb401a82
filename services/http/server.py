"""The protocol's routes, on loopback. It has no authentication, and one client at a time."""

import asyncio
import os
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from aiohttp import web

from navol.errors import NavolError, require
from navol.policy.engine import Engine
from navol.services.http.session import Reset, ResetOne, Session, read
from navol.services.http.wire import camera_of
from navol.types import GoalKind

_STEPS: dict[str, GoalKind] = {
    "/pointgoal_step": "point",
    "/pixelgoal_step": "pixel",
    "/imagegoal_step": "image",
    "/nogoal_step": "none",
    "/navdp_step_ip_mixgoal": "image+point",
}
_LARGEST_REQUEST = 256 << 20
_GREETING = {"algo": "navol"}


@contextmanager
def http_server(port: int, engine: Engine, seed: int) -> Iterator[str]:
    """Serve for the length of the block. Yields the address."""
    camera_of(engine.model.robot)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise NavolError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from error
    loop, runner = asyncio.new_event_loop(), web.AppRunner(_Routes(engine, seed).application(), shutdown_timeout=1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()


class _Routes:
    """The model runs on the event loop, so that no two calls touch a session at once."""

    def __init__(self, engine: Engine, seed: int) -> None:
        self._engine, self._seed = engine, seed
        self._session: Session | None = None

    def application(self) -> web.Application:
        application = web.Application(client_max_size=_LARGEST_REQUEST, middlewares=[_guard])
        application.router.add_post("/navigator_reset", self._reset)
        application.router.add_post("/navigator_reset_env", self._reset_one)
        for route, kind in _STEPS.items():
            application.router.add_post(route, partial(self._step, kind))
        return application

    async def _reset(self, request: web.Request) -> web.Response:
        self._session = Session(self._engine, read(Reset, await _body(request.read()), "body"), self._seed)
        return web.json_response(_GREETING)

    async def _reset_one(self, request: web.Request) -> web.Response:
        slot = read(ResetOne, await _body(request.read()), "body").env_id
        self._begun().reset_one(slot)
        return web.json_response(_GREETING)

    async def _step(self, kind: GoalKind, request: web.Request) -> web.Response:
        return web.json_response(self._begun().step(kind, await _body(_form(request))))

    def _begun(self) -> Session:
        if self._session is None:
            raise NavolError("call /navigator_reset first")
        return self._session


async def _body[Body](reading: Awaitable[Body]) -> Body:
    try:
        return await reading
    except web.HTTPException:
        raise
    except Exception as error:  # aiohttp has errors of many kinds for a bad form, charset or content encoding.
        raise NavolError(f"the body cannot be read: {' '.join(str(error).split())}") from error


async def _form(request: web.Request) -> dict[str, bytes]:
    return {name: _content(value) for name, value in (await request.post()).items()}


def _content(value: str | bytes | bytearray | web.FileField) -> bytes:
    if isinstance(value, web.FileField):
        with value.file as file:
            return file.read()
    return value.encode() if isinstance(value, str) else bytes(value)


@web.middleware
async def _guard(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        # Any page that is open in a browser on this machine could otherwise steer the robot.
        require("Origin" not in request.headers, "calls from web pages are refused")
        return await handler(request)
    except NavolError as error:
        response = web.json_response({"error": str(error)}, status=400)
        if request.content.exception():  # Or aiohttp would read on, log a traceback and hang up without notice.
            request.content.feed_eof()
            response.force_close()
        return response
