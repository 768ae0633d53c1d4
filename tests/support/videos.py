"""Makes video files for tests."""

from fractions import Fraction

import av

from plumewatch.service.video_writer import video_writer
from plumewatch.simulator.video import SimulatedCamera


def simulated(scenario, seconds, fps=25):
    camera = SimulatedCamera(scenario)
    return (camera(index / fps) for index in range(round(seconds * fps)))


def write_video(path, pictures, fps=25):
    with video_writer(path, fps) as append:
        for picture in pictures:
            append(picture)
    return path


def encode(path, pictures, codec, pix_fmt, fps=25, options=None):
    pictures = list(pictures)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(fps), options or {})
        stream.height, stream.width = pictures[0].shape
        stream.pix_fmt = pix_fmt
        for picture in pictures:
            layout = "gray16le" if picture.itemsize == 2 else "gray"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, layout)))
        container.mux(stream.encode())
    return path
