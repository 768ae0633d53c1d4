"""Makes video files for tests."""

from fractions import Fraction

import av
import numpy as np

from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.recordings import Reel
from plumewatch.service.replay import watch
from plumewatch.service.video_writer import video_writer
from plumewatch.simulator.video import SimulatedCamera


def simulated(scenario, seconds, fps=25):
    camera = SimulatedCamera(scenario)
    return (camera(index / fps) for index in range(round(seconds * fps)))


def watch_pictures(pictures, fps, backend):
    return watch((Frame(index, index / fps, picture.view) for index, picture in enumerate(pictures)), fps, backend)


def troubles_of(*videos):
    """For each frame, why a camera would not be judged if it sent each video over a connection of its own."""
    maker, troubles = ClipMaker(Manifest.read(BUNDLED_MODEL)), []
    for video in videos:
        maker = maker.reconnected()
        with Reel(video, None) as reel:
            troubles += [(maker.offer(frame), maker.trouble)[1] for frame in reel]
    return troubles


def write_video(path, pictures, fps=25):
    with video_writer(path, fps) as append:
        for picture in pictures:
            append(picture)
    return path


def encode(path, pictures, codec, pix_fmt, fps=25, options=None, rotation=0):
    pictures = list(pictures)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(fps), options or {})
        stream.height, stream.width = pictures[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        # With threads, the bits would differ from run to run.
        stream.pix_fmt, stream.codec_context.thread_count = pix_fmt, 1
        for picture in pictures:
            layout = "gray16le" if picture.itemsize == 2 else "gray" if picture.ndim == 2 else "bgr24"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, layout)))
        container.mux(stream.encode())
    return path


def counting_video(path, codec="libx264", gap=0):
    """100 frames, each of twice its number in grey levels, with `gap` frames' time missing after the first 40."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, {"g": "12"}, width=64, height=48)
        for index in range(100):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64), 2 * index, np.uint8), "gray")
            frame.pts = index + gap * (index >= 40)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def constant_rate(kilobits):
    """A camera's usual settings for `encode`, with a key frame every 25."""
    rate = f"{kilobits}k"
    return {"b": rate, "maxrate": rate, "bufsize": rate, "g": "25", "tune": "zerolatency", "preset": "veryfast"}


def through_h264(pictures, fps, crf):
    """The pictures as they come out of a real encoder and decoder."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.options = {"crf": str(crf), "preset": "superfast", "tune": "zerolatency"}
    encoder.pix_fmt, encoder.time_base, encoder.gop_size = "yuv420p", Fraction(1, 25), round(2 * fps)
    encoder.thread_count = decoder.thread_count = 1
    for index, picture in enumerate(pictures):
        if not encoder.is_open:
            encoder.height, encoder.width = picture.shape
        frame = av.VideoFrame.from_ndarray(picture, "gray")
        frame.pts = index
        for packet in encoder.encode(frame):
            for decoded in decoder.decode(packet):
                yield decoded.to_ndarray(format="gray")
