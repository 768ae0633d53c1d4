"""Plays a file to an RTSP server in real time, without recoding it."""

import argparse
import itertools
import time

import av

RTP_WRAP_S = 2**32 / 90_000
# Back by 5 s, as RTP's 32 bits see it, and then on by hours. Together they pass the wrap, wherever it is.
JUMPS_S, JUMP_EVERY_S = (RTP_WRAP_S - 5, 0.4 * RTP_WRAP_S), 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("video")
parser.add_argument("urls", nargs="+")
parser.add_argument("--loop-from", type=float, help="as if it had looped since this time on the monotonic clock")
parser.add_argument("--jumps", action="store_true", help="make the timestamps jump")
arguments = parser.parse_args()

source = av.open(arguments.video)
packets = [packet for packet in source.demux() if packet.dts is not None]
first_s, length_s = float(packets[0].dts * packets[0].time_base), source.duration / av.time_base
outputs = [av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) for url in arguments.urls]
streams = [[output.add_stream_from_template(track) for track in source.streams] for output in outputs]
origin_s, begun_s = arguments.loop_from or time.monotonic() - first_s, time.monotonic() - 0.5
for turn in itertools.count() if arguments.loop_from else [0]:
    for packet in packets:
        at_s = float(packet.dts * packet.time_base) + turn * length_s
        if origin_s + at_s < begun_s:
            continue
        time.sleep(max(0, origin_s + at_s - time.monotonic()))
        jumps = itertools.islice(itertools.cycle(JUMPS_S), max(0, int(at_s / JUMP_EVERY_S)) * arguments.jumps)
        later = round((turn * length_s + sum(jumps)) / packet.time_base)
        for output, tracks in zip(outputs, streams, strict=True):
            copy = av.Packet(bytes(packet))
            copy.pts, copy.dts = packet.pts + later, packet.dts + later
            copy.time_base, copy.stream = packet.time_base, tracks[packet.stream.index]
            output.mux(copy)
