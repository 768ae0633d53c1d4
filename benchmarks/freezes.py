"""Freezes real video in front of encoders of each kind, and counts the time that still reads as good."""

import argparse
import itertools
import math
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.recordings import VIDEO_SUFFIXES, Recording, files_in_order
from support.videos import constant_rate, encode, troubles_of

FPS, LIVE_S, FROZEN_S = 25, 5, 70
QUIET_X265 = {"x265-params": "log-level=0:pools=none"}
CODINGS = {
    "H.264, constant quality": ("libx264", {"crf": "28", "g": "25", "preset": "veryfast"}),
    "H.264, 500 kbit/s": ("libx264", constant_rate(500)),
    "H.264, 150 kbit/s": ("libx264", constant_rate(150)),
    "H.264, 150 kbit/s, key frames 2 s apart": ("libx264", constant_rate(150) | {"g": "50"}),
    "H.264, 60 kbit/s": ("libx264", constant_rate(60)),
    "H.265, 500 kbit/s": ("libx265", constant_rate(500) | QUIET_X265),
    "H.265, 150 kbit/s": ("libx265", constant_rate(150) | QUIET_X265),
}


def troubles(path, coding, clock):
    """For each frame."""
    video = itertools.islice(Recording.of_video(path).pictures(), 2 * LIVE_S * FPS)
    pictures, (codec, options) = [cv2.resize(one, (320, 256)) for one in video], CODINGS[coding]
    pictures[LIVE_S * FPS : LIVE_S * FPS] = [pictures[LIVE_S * FPS - 1]] * (FROZEN_S * FPS)
    shown = (
        cv2.putText(picture.copy(), f"12:00:{index // FPS:02}" * clock, (6, 16), 0, 0.45, 255)
        for index, picture in enumerate(pictures)
    )
    with tempfile.TemporaryDirectory() as folder:
        return troubles_of(encode(Path(folder, "a.mkv"), shown, codec, "yuv420p", FPS, options))


def summary(results):
    start, end = LIVE_S * FPS, (LIVE_S + FROZEN_S) * FPS
    caught = [one for one in results if Reason.FROZEN in one[start:end]]
    found = [one.index(Reason.FROZEN, start) for one in caught]
    delays_s = [(at - start) / FPS for at in found] or [math.nan]
    relapsed = sum(one[at:end].count(None) for one, at in zip(caught, found, strict=True)) / FPS
    return (
        f"{len(caught)} of {len(results)} caught, in a median of {statistics.median(delays_s):.0f} s "
        f"and at most {max(delays_s):.0f} s; good again while frozen: {relapsed:.0f} s in all; "
        f"frozen before: {sum(Reason.FROZEN in one[:start] for one in results)}, "
        f"and {LIVE_S} s after: {sum(one[-1] is Reason.FROZEN for one in results)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder of videos")
    parser.add_argument("--videos", type=int, default=10)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    videos = files_in_order(arguments.footage.iterdir(), VIDEO_SUFFIXES)
    videos = [video for video in videos if Recording.of_video(video).length >= 2 * LIVE_S * FPS]
    videos = videos[:: max(1, len(videos) // arguments.videos)][: arguments.videos]
    with ProcessPoolExecutor() as pool:
        for coding, clock in itertools.product(CODINGS, (False, True)):
            results = list(pool.map(troubles, videos, itertools.repeat(coding), itertools.repeat(clock)))
            print(f"{coding}{', with a clock' * clock}: {summary(results)}", flush=True)
