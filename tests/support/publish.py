"""Usage: publish.py VIDEO FROM_S URL...: plays a file to an RTSP server in real time, without recoding it."""

import sys
import time

import av

video, from_s, *urls = sys.argv[1:]
source = av.open(video)
track = source.streams.video[0]
source.seek(int(float(from_s) * av.time_base))
outputs = [av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) for url in urls]
streams = [output.add_stream_from_template(track) for output in outputs]
origin = None
for packet in source.demux(track):
    if packet.dts is None:
        continue
    due = float(packet.dts * track.time_base)
    origin = origin or time.monotonic() - due
    time.sleep(max(0, origin + due - time.monotonic()))
    for output, stream in zip(outputs, streams, strict=True):
        copy = av.Packet(bytes(packet))
        copy.pts, copy.dts, copy.time_base, copy.stream = packet.pts, packet.dts, track.time_base, stream
        output.mux(copy)
