"""From `octmonai view`'s options to a running server."""

import itertools
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn

from octmonai.errors import InputError
from octmonai.io.atomic import atomic
from octmonai.io.pipes import STOPPED, ending_cleanly, is_live
from octmonai.io.recordings.either import holds_fringes, open_scans
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.opening import open_recording
from octmonai.packing.feeds import Feed, check_stream_output
from octmonai.polarization.channels import open_channels
from octmonai.viewer.layers import FringeLayers, ImageLayers
from octmonai.viewer.live import Receiver
from octmonai.viewer.retina import Corrections
from octmonai.viewer.server import Viewer


def view(
    inputs: list[Path],
    scanner: Path | None,
    background: Paths,
    series: int | None,
    pixel_um: Sequence[float] | None,
    follow: bool,
    save: Path | None,
    port: int,
    browser: bool,
) -> None:
    live, receiver = is_live(inputs, follow), None
    if save and not live:
        raise InputError(
            f"{inputs[0]} is no stream, so there is nothing to save. Use octmonai pack."
        )
    if save:
        check_stream_output(save, inputs)
    with _listener(port) as listener, ending_cleanly():
        try:
            if live:
                receiver = Receiver(Feed(inputs[0], scanner, follow), save)
                first, second, *_ = *receiver.recordings(background), None
                assert first
                layers: ImageLayers = FringeLayers(first, second, receiver.count)
            else:
                layers = _open(inputs, scanner, background, series)
            viewer = Viewer(layers, Corrections(layers, inputs, pixel_um), receiver)
            _serve(viewer, listener, browser)
        finally:
            STOPPED.set()
            if receiver:
                receiver.thread.join()
    if viewer.corrections.unsaved:
        path = next(
            p for n in itertools.count(1) if not (p := Path(f"unsaved_boundaries_{n}.csv")).exists()
        )
        with atomic(path) as target:
            viewer.corrections.save(target)
        print(f"Your unsaved corrections are in {path}", file=sys.stderr)
    if receiver and receiver.failure:
        raise receiver.failure


def _open(
    inputs: list[Path], scanner: Path | None, background: Paths, series: int | None
) -> ImageLayers:
    if not holds_fringes(inputs, scanner):
        return ImageLayers(open_scans(inputs, None, background, series))
    try:
        recording = open_recording(inputs, scanner, background, salvage=True, quick=True)
    except InputError:
        with suppress(InputError):  # an array with a first axis of two channels
            return FringeLayers(*open_channels(inputs, scanner, background))
        raise
    if recording.layout.channels == 2:
        with suppress(InputError):
            return FringeLayers(*open_channels(inputs, scanner, background))
    return FringeLayers(recording)


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        raise InputError(
            f"port {port} is in use or not allowed. Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _serve(viewer: Viewer, listener: socket.socket, browser: bool) -> None:
    """Until Ctrl-C. The server has a thread of its own, so that it leaves the signals to us."""
    port = listener.getsockname()[1]
    options: dict[str, Any] = {
        "log_level": "error",
        "lifespan": "off",
        "ws": "none",
        "timeout_graceful_shutdown": 1,
    }
    server = uvicorn.Server(uvicorn.Config(viewer.application(port), interface="asgi3", **options))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    print(address := f"http://127.0.0.1:{port}/?token={viewer.token}", flush=True)
    print("Open that address on this machine. Ctrl-C ends the viewer.", file=sys.stderr)
    if browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    while thread.is_alive() and not STOPPED.wait(0.2):
        pass
    server.should_exit = True
    thread.join(3)
