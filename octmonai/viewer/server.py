"""The page's web application. It answers only to its own token, host and origin."""

import json
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request as Http
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from octmonai.errors import InputError, note
from octmonai.viewer.layers import FringeLayers, ImageLayers, Request
from octmonai.viewer.live import Receiver
from octmonai.viewer.retina import Corrections

_PAGE = Path(__file__).parent / "page"
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors "
    "'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_MOST_BODY_BYTES = 2**23
_EN_FACE_SECONDS = 0.03  # of work for one answer, so that pictures need not wait


@dataclass
class Viewer:
    layers: ImageLayers
    corrections: Corrections
    receiver: Receiver | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    def application(self, port: int) -> Any:
        """The page's own requests have the token as their path's first part."""
        calls = (
            self.about,
            self.progress,
            self.picture,
            self.en_face,
            self.boundaries,
            self.profile,
        )
        routes = [
            Route("/", self.page),
            *(Route(f"/{{token}}/{call.__name__}", call) for call in calls),
            Route("/{token}/edit", self.edit, methods=["POST"]),
            Route("/{token}/table", self.table, methods=["POST"]),
            Route("/{token}/{name}", self.asset),
        ]
        refusals: Any = dict.fromkeys((InputError, ValueError, KeyError, TypeError), _refusal)
        inner, hosts = (
            Starlette(routes=routes, exception_handlers=refusals),
            {f"127.0.0.1:{port}", f"localhost:{port}"},
        )

        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            async def with_headers(message: Any) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            http = Http(scope)
            host, origin = http.headers.get("host"), http.headers.get("origin")
            token = http.query_params.get("token") or scope["path"][1:].partition("/")[0]
            allowed = host in hosts and origin in (None, f"http://{host}")
            allowed = allowed and secrets.compare_digest(token.encode(), self.token.encode())
            answer = (
                inner if allowed else PlainTextResponse("Use the address that was printed.", 403)
            )
            await answer(scope, receive, with_headers)

        return guarded

    def page(self, _: Http) -> Response:
        return HTMLResponse((_PAGE / "index.html").read_text("utf-8").replace("TOKEN", self.token))

    def asset(self, http: Http) -> Response:
        found = [
            p for p in _PAGE.iterdir() if p.name == http.path_params["name"] and p.suffix in _TYPES
        ]
        return (
            Response(found[0].read_bytes(), media_type=_TYPES[found[0].suffix])
            if found
            else Response(status_code=404)
        )

    def about(self, _: Http) -> Response:
        own = {
            "layers": list(self.layers.names),
            "count": self.layers.count,
            "live": bool(self.receiver),
        }
        found: dict[str, Any] = self.layers.describe() | own | {"unsaved": self.corrections.unsaved}
        if sizes := self.corrections.pixel_um:
            found["spacing_um"] = [None, *sizes, *found["spacing_um"][1 + len(sizes) :]]
        return JSONResponse(found)

    def progress(self, http: Http) -> Response:
        """It answers as soon as a stream has more than `count` B-scans."""
        if not (receiver := self.receiver):
            return Response(status_code=404)
        receiver.wait((int(http.query_params["count"]) + 1) * self.layers.scans.repeats - 1, 0.5)
        found = {"count": self.layers.count, "rate": receiver.rate(), "ended": receiver.ended}
        return JSONResponse(found | {"failed": bool(receiver.failure)})

    def picture(self, http: Http) -> Response:
        """float32 values and then any RGB bytes, with the rest in a header."""
        request, layer = self._request(http), http.query_params["layer"]
        if layer not in self.layers.names:
            raise ValueError("no such layer")
        values, unit, marks, colours = self.layers.picture(layer, request)
        about: dict[str, Any] = {"shape": values.shape, "unit": unit, "marks": marks}
        if self.receiver:
            about["age"] = self.receiver.age((request.index + 1) * self.layers.scans.repeats - 1)
        content = values.astype("<f4").tobytes() + (b"" if colours is None else colours.tobytes())
        return Response(content, headers={"X-Picture": json.dumps(about)})

    def en_face(self, http: Http) -> Response:
        """The mean of a slab in as many of the listed B-scans as a moment allows."""
        query, rows, end = http.query_params, {}, time.monotonic() + _EN_FACE_SECONDS
        top, bottom = sorted(int(query[key]) for key in ("top", "bottom"))
        for index in map(int, query["indices"].split(",")):
            values = self.layers.picture("plain", self._request(http, index)).values
            rows[index] = (
                values[min(max(top, 0), len(values) - 1) : bottom + 1]
                .mean(axis=0, dtype=float)
                .round(3)
                .tolist()
            )
            if time.monotonic() > end:
                break
        return JSONResponse(rows)

    def boundaries(self, http: Http) -> Response:
        return JSONResponse(self.corrections.state(self._request(http)))

    async def edit(self, http: Http) -> Response:
        if int(http.headers["content-length"]) > _MOST_BODY_BYTES:
            raise ValueError("too large")
        body = await http.json()
        await run_in_threadpool(
            self.corrections.edit, self._request(http), body["rows"], body["fovea"]
        )
        return await run_in_threadpool(self.boundaries, http)

    def table(self, _: Http) -> Response:
        with TemporaryDirectory() as folder:
            self.corrections.save(path := Path(folder, "boundaries.csv"))
            return Response(path.read_bytes(), media_type="text/csv")

    def profile(self, http: Http) -> Response:
        if not isinstance(self.layers, FringeLayers):
            return Response(status_code=404)
        return PlainTextResponse(self.layers.profile(self._request(http, 0)))

    def _request(self, http: Http, index: int | None = None) -> Request:
        query = http.query_params
        index = int(query["index"]) if index is None else index
        terms = [float(query.get(key, 0)) for key in ("a2", "a3")]
        if not (0 <= index < self.layers.count and all(abs(term) <= 1000 for term in terms)):
            raise ValueError("out of range")
        return Request(index, int(query.get("bits", 0)), *terms)


def _refusal(_: Http, error: Exception) -> Response:
    """The cause goes to the terminal, since a file's name may be a patient's."""
    note(f"The viewer could not show that: {error}")
    return PlainTextResponse("This cannot be shown. The terminal says why.", 400)
