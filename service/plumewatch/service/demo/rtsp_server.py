"""Just enough of an RTSP server (RFC 2326) to send H.264 over TCP (RFC 6184)."""

import itertools
import re
import socketserver
import struct
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.client import parse_headers
from urllib.parse import urlsplit

import av

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import Image
from plumewatch.service.config_parts import host_and_port
from plumewatch.service.video_writer import H264_OPTIONS, video_frame

Camera = Callable[[float], Image]

_FPS = 25
_RTP_CLOCK_HZ = 90_000
_PAYLOAD_TYPE = 96
_LARGEST_PAYLOAD = 1400
_FRAGMENT_TYPE = 28
_DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=plumewatch\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    f"m=video 0 RTP/AVP {_PAYLOAD_TYPE}\r\na=rtpmap:{_PAYLOAD_TYPE} H264/{_RTP_CLOCK_HZ}\r\n"
    f"a=fmtp:{_PAYLOAD_TYPE} packetization-mode=1\r\na=control:video\r\n"
)


@contextmanager
def rtsp_server(cameras: Mapping[str, Camera], address: str = "127.0.0.1:0") -> Iterator[str]:
    """Gives the server's URL. Each camera, a function from seconds since the start to a picture, is a path under it."""
    try:
        server = _Server(cameras, host_and_port(address))
    except (OSError, ValueError, OverflowError):
        raise UserError(f"Cannot listen on {address}. Give a free address and port, such as 127.0.0.1:8554.") from None
    with server:
        threading.Thread(target=server.serve_forever, name="rtsp server", daemon=True).start()
        try:
            yield "rtsp://{}:{}".format(*server.server_address[:2])
        finally:
            server.stopped.set()
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, cameras: Mapping[str, Camera], address: tuple[str, int]) -> None:
        super().__init__(address, _Client)
        self.cameras, self.started_s, self.stopped = cameras, time.monotonic(), threading.Event()


class _Client(socketserver.StreamRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def setup(self) -> None:
        super().setup()
        self._writing, self._gone = threading.Lock(), threading.Event()

    def handle(self) -> None:
        with suppress(OSError, ValueError):
            while first := self.rfile.read(1):
                if first == b"$":
                    # A receiver report, interleaved with the requests.
                    self.rfile.read(int.from_bytes(self.rfile.read(3)[1:]))
                else:
                    self._answer(*(first + self.rfile.readline(4096)).decode().split()[:2])
        self._gone.set()

    def _answer(self, method: str = "", url: str = "") -> None:
        headers = parse_headers(self.rfile)
        camera = self.server.cameras.get(urlsplit(url).path.strip("/").partition("/")[0])
        status, extra, body = "200 OK", "", ""
        if camera is None and method != "OPTIONS":
            status = "404 Not Found"
        elif method == "DESCRIBE":
            extra, body = f"Content-Type: application/sdp\r\nContent-Base: {url}/\r\n", _DESCRIPTION
        elif method == "SETUP" and "TCP" not in headers.get("Transport", ""):
            status = "461 Unsupported Transport"
        elif method == "SETUP":
            extra = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1\r\n"
        reply = f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{extra}Content-Length: {len(body)}\r\n\r\n{body}"
        self._send(reply.encode())
        if method == "PLAY" and camera:
            threading.Thread(target=self._play, args=[camera], name="rtsp sender", daemon=True).start()

    def _play(self, camera: Camera) -> None:
        encoder = av.CodecContext.create("libx264", "w")
        assert isinstance(encoder, av.VideoCodecContext)
        encoder.options, encoder.pix_fmt, encoder.gop_size = dict(H264_OPTIONS), "yuv420p", 2 * _FPS
        encoder.time_base, encoder.framerate, encoder.thread_count = Fraction(1, _FPS), Fraction(_FPS), 1
        sequence, tick = itertools.count(), -1
        with suppress(OSError):
            while not (self._gone.is_set() or self.server.stopped.is_set()):
                # A busy machine skips frames, as a camera would, and never falls behind.
                now_s = time.monotonic() - self.server.started_s
                tick = max(tick + 1, int(now_s * _FPS))
                time.sleep(max(0, tick / _FPS - now_s))
                frame = video_frame(camera(tick / _FPS))
                frame.pts = tick
                if not encoder.is_open:
                    encoder.width, encoder.height = frame.width, frame.height
                for packet in encoder.encode(frame):
                    self._send(b"".join(_rtp_packets(bytes(packet), tick * _RTP_CLOCK_HZ // _FPS, sequence)))

    def _send(self, data: bytes) -> None:
        with self._writing:
            self.request.sendall(data)


def _rtp_packets(picture: bytes, timestamp: int, sequence: Iterator[int]) -> Iterator[bytes]:
    units = [unit for unit in re.split(b"\0?\0\0\1", picture) if unit]
    payloads = [payload for unit in units for payload in _payloads(unit)]
    for count, payload in enumerate(payloads, 1):
        marked_type = _PAYLOAD_TYPE | 0x80 * (count == len(payloads))
        header = struct.pack("!BBHII", 0x80, marked_type, next(sequence) % 2**16, timestamp % 2**32, 1)
        yield struct.pack("!cBH", b"$", 0, len(header) + len(payload)) + header + payload


def _payloads(unit: bytes) -> Iterator[bytes]:
    if len(unit) <= _LARGEST_PAYLOAD:
        yield unit
        return
    for start in range(1, len(unit), _LARGEST_PAYLOAD):
        ends = 0x80 * (start == 1) | 0x40 * (start + _LARGEST_PAYLOAD >= len(unit))
        yield bytes([unit[0] & 0xE0 | _FRAGMENT_TYPE, ends | unit[0] & 0x1F]) + unit[start : start + _LARGEST_PAYLOAD]
