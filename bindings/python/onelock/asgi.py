"""ASGI middleware for the Idempotency-Key header, as in draft-ietf-httpapi-idempotency-key-header."""

import hashlib
import inspect
import json
import re
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from . import _native
from ._codec import Codec
from ._errors import Busy, Error, Mismatch, NotKept, Unknown
from ._events import logger
from ._once import replayed
from ._store import Store
from ._values import Duration

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

_KEY = re.compile(rb'"((?:[ !#-\[\]-~]|\\["\\]){1,255})"|([!#-~]{1,255})')
# These say that the request was not carried out, and that the client may send it again.
_RETRY_STATUSES = frozenset((401, 408, 425, 429, 503))


@dataclass
class _Response:
    status: int = 0
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    is_complete: bool = False

    def record(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            self.headers = [
                (name, value) for name, value in message.get("headers", ()) if name.lower() != b"set-cookie"
            ]
        elif message["type"] == "http.response.body":
            if len(self.body) <= _native.RESULT_MAX:
                self.body += message.get("body", b"")
            self.is_complete = not message.get("more_body")

    def encode(self) -> bytes:
        headers = [[part.decode("latin-1") for part in header] for header in self.headers]
        return json.dumps([self.status, headers]).encode() + b"\n" + self.body

    @staticmethod
    def decode(encoded: bytes) -> "_Response":
        head, _, body = encoded.partition(b"\n")
        status, headers = json.loads(head)
        pairs = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        return _Response(status, pairs, bytearray(body))

    async def send_to(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        await send({"type": "http.response.body", "body": bytes(self.body)})


def _problem(status: int, title: str, detail: str) -> _Response:
    body = json.dumps({"status": status, "title": title, "detail": detail}).encode()
    headers = [(b"content-type", b"application/problem+json"), (b"content-length", b"%d" % len(body))]
    return _Response(status, headers, bytearray(body))


_PROBLEMS = {
    Busy: (409, "A request with this Idempotency-Key is in progress", "Send it again later."),
    Mismatch: (422, "The Idempotency-Key was used for another request", "Use a new key for each request."),
    NotKept: (410, "The request was carried out", "Its response was too large to keep."),
    Unknown: (500, "The first request with this Idempotency-Key did not finish", "Its outcome is unknown."),
}
_UNAVAILABLE = (503, "The request was not carried out", "Its Idempotency-Key cannot be checked now.")


class _NotToBeKept(Exception):
    pass


class _Exchange:
    """One request, and its run of the application."""

    def __init__(self, scope: Message, body: bytes, receive: Receive, send: Send) -> None:
        self.scope, self.body, self._receive, self._send = scope, body, receive, send
        self.has_started = False
        self.late_failure: Exception | None = None
        self._body_given = False
        self._response = _Response()

    def fingerprint(self) -> bytes:
        scope = self.scope
        target = json.dumps([scope["method"], scope["path"], scope.get("query_string", b"").hex()]).encode()
        return hashlib.sha256(target + self.body).hexdigest().encode()

    async def _receive_again(self) -> Message:
        if self._body_given:
            return await self._receive()
        self._body_given = True
        return {"type": "http.request", "body": self.body}

    async def _record_and_send(self, message: Message) -> None:
        self._response.record(message)
        # The client has gone. Its retry will need the rest of the response.
        with suppress(OSError):
            await self._send(message)

    async def run(self, application: Application) -> _Response:
        self.has_started = True
        # With these extensions, a response's body would not pass through here.
        extensions = {
            name: value
            for name, value in (self.scope.get("extensions") or {}).items()
            if name not in ("http.response.pathsend", "http.response.zerocopysend")
        }
        self.scope["extensions"] = extensions
        try:
            await application(self.scope, self._receive_again, self._record_and_send)
        except Exception as failure:
            if not self._response.is_complete or self._response.status == 500:
                raise
            self.late_failure = failure  # Of a background task, say. The request itself was carried out.
        if not self._response.is_complete:
            raise Unknown("the application sent no whole response")
        if self._response.status in _RETRY_STATUSES:
            raise _NotToBeKept
        return self._response


class IdempotencyMiddleware:
    """Carries out a request once for each user and Idempotency-Key, and replays its response to retries.

    user: a plain or async function of the ASGI scope, which names the authenticated user or returns None.
        A request with no user is passed on, and nothing of it is kept.
    required: answer 400 if the header is missing.
    wait: how long a retry waits for the first request, before it gets 409.
    max_body: a request with the header and a larger body gets 413.
    The other arguments are those of `Store.once`.
    """

    def __init__(
        self,
        app: Application,
        store: Store,
        *,
        user: Callable[[Message], Any],
        methods: Collection[str] = ("POST", "PATCH"),
        required: bool = False,
        keep: Duration = 86400,
        wait: Duration = 0,
        at_most_once: bool = False,
        max_body: int = 10 * 2**20,
    ) -> None:
        if not callable(user) or isinstance(methods, str):
            raise TypeError("user must be a function of the ASGI scope, and methods a list")
        self._app, self._user, self._required, self._max_body = app, user, required, max_body
        self._methods = {method.upper() for method in methods}

        @store.once(
            "idempotency:{name}",
            keep=keep,
            wait=wait,
            at_most_once=at_most_once,
            fingerprint=lambda name, exchange: exchange.fingerprint(),
            codec=Codec(_Response.encode, _Response.decode),
        )
        async def run_once(name: str, exchange: _Exchange) -> _Response:
            return await exchange.run(app)

        self._run_once = run_once

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] not in self._methods:
            return await self._app(scope, receive, send)
        values = [value.strip() for name, value in scope["headers"] if name.lower() == b"idempotency-key"]
        if not values and not self._required:
            return await self._app(scope, receive, send)
        match = _KEY.fullmatch(values[0]) if len(values) == 1 else None
        if not match:
            title = f"Idempotency-Key is {'not valid' if values else 'missing'}"
            return await _problem(400, title, "Send it once, with 1 to 255 ASCII characters.").send_to(send)
        user = self._user(scope)
        user = await user if inspect.isawaitable(user) else user
        if user is None or user == "" or user == b"":
            return await self._app(scope, receive, send)
        if isinstance(user, bool) or not isinstance(user, str | bytes | int | UUID):
            raise TypeError(f"user must return the user's id or None, not {type(user).__name__}")
        key = match[2] or re.sub(rb"\\(.)", rb"\1", match[1])
        name = hashlib.sha256(json.dumps([str(user), key.decode()]).encode()).hexdigest()
        body = await self._read_body(receive, send)
        if body is not None:
            await self._answer(name, _Exchange(scope, body, receive, send), send)

    async def _read_body(self, receive: Receive, send: Send) -> bytes | None:
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > self._max_body:
                await _problem(413, "The body is too large", f"The limit is {self._max_body} bytes.").send_to(
                    send
                )
                return None
            if not message.get("more_body"):
                return bytes(body)
        return None

    async def _answer(self, name: str, exchange: _Exchange, send: Send) -> None:
        try:
            response = await self._run_once(name, exchange)
        except _NotToBeKept:
            pass
        except Error as error:
            if not exchange.has_started:
                return await _problem(*_PROBLEMS.get(type(error), _UNAVAILABLE)).send_to(send)
            if not error.ran:
                raise
            logger.error(
                "a response was sent but not kept, so its request may be carried out again: %s", error
            )
        else:
            if replayed():
                response.headers.append((b"idempotent-replayed", b"true"))
                await response.send_to(send)
        if exchange.late_failure:
            raise exchange.late_failure
