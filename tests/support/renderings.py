"""The ways in which cameras and recorders deliver one scene: a function of the picture, and how it is encoded."""

import cv2
import numpy as np

LOSSLESS, H264 = ("ffv1", "gray", {}), ("libx264", "yuv420p", {"crf": "14", "preset": "ultrafast"})


def with_side_bars(picture):
    return cv2.copyMakeBorder(cv2.resize(picture, (1440, 1080)), 0, 0, 240, 240, cv2.BORDER_CONSTANT)


RENDERINGS = {
    "plain": (lambda p: p, *LOSSLESS),
    "h265": (lambda p: p, "libx265", "yuv420p", {"crf": "18", "x265-params": "log-level=none"}),
    "mjpeg": (lambda p: p, "mjpeg", "yuvj420p", {"qmax": "3"}),
    "black-hot": (lambda p: 255 - p, *LOSSLESS),
    "narrow 16-bit": (lambda p: p.astype(np.uint16) + 7000, "ffv1", "gray16le", {}),
    "rainbow palette": (lambda p: cv2.applyColorMap(p, cv2.COLORMAP_JET), *H264),
    "iron palette": (lambda p: cv2.applyColorMap(p, cv2.COLORMAP_INFERNO), *H264),
    "640x512": (lambda p: cv2.resize(p, (640, 512)), *H264),
    "odd size": (lambda p: cv2.resize(p, (321, 257)), *LOSSLESS),
    "1080p with side bars": (with_side_bars, *H264),
}
