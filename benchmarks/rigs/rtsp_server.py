"""GStreamer's RTSP server on loopback. The system's Python runs this, since only that has the bindings.

Standard input brings pickles: first the login, which may be empty, and then a path with what happens to
its stream. The port is written to standard output.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from threading import Thread
from typing import Any

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

PIPELINE = (
    "appsrc name=feed is-live=true format=time caps=video/x-h264,stream-format=byte-stream,alignment=au"
    " ! rtph264pay name=pay0 config-interval=-1"
)
ROLE = "reader"


class Stream:
    """Each reader has a pipeline of its own, which starts at a key frame."""

    def __init__(self) -> None:
        self.factory = GstRtspServer.RTSPMediaFactory()
        self.factory.set_launch(f"( {PIPELINE} )")
        self.factory.connect("media-configure", self._add_reader)
        permissions = GstRtspServer.RTSPPermissions()
        for permission in ("media.factory.access", "media.factory.construct"):
            permissions.add_permission_for_role(ROLE, permission, True)
        self.factory.set_permissions(permissions)
        self._started_at_ns: dict[Any, int | None] = {}

    def _add_reader(self, _: object, media: Any) -> None:
        source = media.get_element().get_by_name("feed")
        self._started_at_ns[source] = None
        media.connect("unprepared", lambda _: self._started_at_ns.pop(source, None))

    def send(self, encoded: bytes, at_ns: int, is_key: bool) -> None:
        for source, started_at_ns in self._started_at_ns.copy().items():
            if started_at_ns is None:
                if not is_key:
                    continue
                self._started_at_ns[source] = started_at_ns = at_ns
            buffer = Gst.Buffer.new_wrapped(encoded)
            buffer.pts = buffer.dts = at_ns - started_at_ns
            source.emit("push-buffer", buffer)

    def end(self) -> None:
        for source in self._started_at_ns.copy():
            source.emit("end-of-stream")


def messages() -> Iterator[Any]:
    with suppress(EOFError):
        while True:
            yield pickle.load(sys.stdin.buffer)


def guard(user: str, password: str) -> Any:
    token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
    token.set_string("media.factory.role", ROLE)
    auth.add_basic(GstRtspServer.RTSPAuth.make_basic(user, password), token)
    return auth


def main() -> None:
    Gst.init(None)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
    # A reader who waits for a stalled stream must not hold up the others.
    server.get_thread_pool().set_max_threads(-1)
    if login := next(messages()):
        server.set_auth(guard(*login))
    server.attach(None)
    Thread(target=GLib.MainLoop().run, daemon=True).start()
    print(server.get_bound_port(), flush=True)

    streams: dict[str, Stream] = {}
    for path, event, *frame in messages():
        if event == "begin":
            streams[path] = Stream()
            server.get_mount_points().add_factory(path, streams[path].factory)
        elif event == "frame":
            streams[path].send(*frame)
        else:
            server.get_mount_points().remove_factory(path)
            streams.pop(path).end()


if __name__ == "__main__":
    main()
