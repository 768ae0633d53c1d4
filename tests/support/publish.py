"""Plays a file to an RTSP server in real time, without recoding it."""

import argparse
import itertools
import time

import av

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("video")
parser.add_argument("urls", nargs="+")
parser.add_argument("--loop", action="store_true")
parser.add_argument("--origin", type=float, help="when the video starts, on the monotonic clock")
arguments = parser.parse_args()

source = av.open(arguments.video)
track = source.streams.video[0]
packets = [(bytes(packet), packet.pts, packet.dts) for packet in source.demux(track) if packet.dts is not None]
length = 2 * packets[-1][2] - packets[-2][2] - packets[0][2]
outputs = [av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) for url in arguments.urls]
streams = [output.add_stream_from_template(track) for output in outputs]
origin = arguments.origin or time.monotonic() - float(packets[0][2] * track.time_base)
begun = time.monotonic() - 0.5
for turn in itertools.count() if arguments.loop else [0]:
    for content, pts, dts in packets:
        if (due := origin + float((dts + turn * length) * track.time_base)) < begun:
            continue
        time.sleep(max(0, due - time.monotonic()))
        for output, stream in zip(outputs, streams, strict=True):
            copy = av.Packet(content)
            copy.pts, copy.dts = pts + turn * length, dts + turn * length
            copy.time_base, copy.stream = track.time_base, stream
            output.mux(copy)
