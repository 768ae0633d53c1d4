"""Times `plumewatch scan` on simulated videos, in turn with another command that takes a video if one is given."""

import argparse
import compileall
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import av

import plumewatch
from plumewatch.simulator.video import Scenario
from support.processes import PLUMEWATCH
from support.videos import simulated, write_video

# Width, height, seconds and runs. A short run's time varies the most.
VIDEOS = [(320, 240, 12, 15), (320, 240, 120, 3), (640, 512, 60, 3)]
LONGER = 10


def cost(command):
    """Processor seconds, elapsed seconds and peak megabytes."""
    started_s = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, f"{command} failed"
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started_s, usage.ru_maxrss * 1024 / 1e6


def repeated(video, times):
    with av.open(longer := video.with_stem(f"{video.stem}x{times}"), "w") as target:
        for turn in range(times):
            with av.open(video) as source:
                track = source.streams.video[0]
                stream = target.streams.video[0] if turn else target.add_stream_from_template(track)
                for packet in (packet for packet in source.demux() if packet.dts is not None):
                    packet.pts, packet.dts = packet.pts + turn * track.duration, packet.dts + turn * track.duration
                    packet.stream = stream
                    target.mux(packet)
    return longer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="*", help="the other command, after --")
    commands = {"plumewatch": [PLUMEWATCH, "scan", "--json"], "other": parser.parse_args().other}
    commands = {name: command for name, command in commands.items() if command}
    # pip compiles what it installs. Under PYTHONDONTWRITEBYTECODE, a checkout would be compiled anew in every run.
    for source in plumewatch.__path__:
        compileall.compile_dir(source, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for width, height, seconds, count in VIDEOS:
            frames = simulated(Scenario(200, width, height, leak_from_s=5), seconds)
            video = write_video(Path(folder, f"{width}x{height}-{seconds}s.mp4"), frames)
            runs = [{name: cost([*command, video]) for name, command in commands.items()} for _ in range(count)]
            for name in commands:
                cpu_s, wall_s, megabytes = map(statistics.median, zip(*(run[name] for run in runs), strict=True))
                print(f"{video.stem:14} {name:11} {cpu_s:6.2f} s processor {wall_s:6.2f} s elapsed {megabytes:5.0f} MB")
            if seconds == 120:
                cpu_s, wall_s, megabytes = cost([*commands["plumewatch"], repeated(video, LONGER)])
                print(f"{LONGER} times as long: {cpu_s:6.2f} s processor {wall_s:6.2f} s elapsed {megabytes:5.0f} MB")
