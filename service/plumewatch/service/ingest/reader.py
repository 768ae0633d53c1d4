"""Keeps one camera connected, for ever."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import av

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.ingest.clips import Clip, ClipMaker, Still
from plumewatch.service.ingest.frames import READ_TIMEOUT_S, Frame, decoded_frames, open_video, why_unfit
from plumewatch.service.ingest.framing import Framing
from plumewatch.service.ingest.tape import Tape

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 5.0
# Cameras lock an account after a few wrong passwords.
_WRONG_PASSWORD_RETRY_S = 300.0
_LONGEST_LAG_S = 3.0
_CLOCK_DRIFT = 0.01
# Waking before the frame is due lets its arrival correct the stream's clock.
_EARLY_S = 0.01


class CameraListener(Protocol):
    tape: Tape
    framing: Framing
    resting: bool
    lag_s: float

    def frame(self, still: Still | None) -> None: ...
    def trouble(self, reason: Reason | None) -> None: ...
    def clip(self, clip: Clip, captured_s: float) -> None: ...
    def disconnected(self) -> None: ...


class StreamError(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.detail)
        self.reason = reason


def live_frames(
    source: Path | str, stop: threading.Event, resting: Callable[[], bool] = bool
) -> Iterator[tuple[Frame, float]]:
    """One connection's frames, each with its capture time on the monotonic clock. A file plays in real time.

    Unless it is stopped, it always ends with a `StreamError`.
    """
    heard_s, reason, frames = time.monotonic(), Reason.DOWN, 0
    try:
        with open_video(source) as container:
            if unfit := why_unfit(container):
                raise StreamError(unfit)
            is_file, origin_s, previous_s = isinstance(source, Path), math.inf, 0.0
            for frame in decoded_frames(container, live=not is_file, resting=resting):
                if is_file and origin_s == math.inf:
                    origin_s = time.monotonic()
                elif is_file:
                    stop.wait(origin_s + frame.time_s - time.monotonic())
                if stop.is_set():
                    return
                silence_s, heard_s, frames = time.monotonic() - heard_s, time.monotonic(), frames + 1
                if frame.why_missing is Reason.OVERLOADED and not is_file:
                    origin_s = math.inf
                elif frame.grey:
                    # The frame that came soonest for its timestamp ties the stream's clock to ours.
                    drift_s = 0 if is_file else _CLOCK_DRIFT * (frame.time_s - previous_s)
                    origin_s, previous_s = min(origin_s + drift_s, heard_s - frame.time_s), frame.time_s
                    if heard_s - origin_s - frame.time_s > _LONGEST_LAG_S:
                        # At a time-out, FFmpeg can first hand over a frame that it had held back.
                        raise StreamError(Reason.STALLED if silence_s >= READ_TIMEOUT_S else Reason.LAGGING)
                yield frame, origin_s + frame.time_s
            if frames == 1:
                reason = Reason.NO_SUCH_STREAM
    except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
        reason = Reason.WRONG_PASSWORD
    except (av.error.HTTPNotFoundError, FileNotFoundError):
        reason = Reason.NO_SUCH_STREAM
    except av.InvalidDataError:
        reason = Reason.DOWN if frames else Reason.NO_SUCH_STREAM
    except av.FFmpegError:
        pass
    # FFmpeg reports a time-out as several kinds of error, or as a plain end, so the clock decides.
    silent = reason is not Reason.WRONG_PASSWORD and time.monotonic() - heard_s >= READ_TIMEOUT_S
    raise StreamError(Reason.STALLED if silent else reason)


def watch_camera(source: Path | str, manifest: Manifest, listener: CameraListener, stop: threading.Event) -> None:
    maker, retry_s = ClipMaker(manifest), _FIRST_RETRY_S
    while not stop.is_set():
        maker, reason = maker.reconnected(isinstance(source, Path)), Reason.DOWN
        try:
            for frame, captured_s in live_frames(source, stop, lambda: listener.resting):
                sample = maker.still
                listener.tape.add(min(captured_s, time.monotonic()), frame.packets)
                maker.framing = listener.framing
                clip = maker.offer(frame)
                listener.frame(maker.still)
                listener.trouble(maker.trouble)
                if clip:
                    listener.clip(clip, captured_s)
                    retry_s = _FIRST_RETRY_S
                if maker.still is not sample:
                    listener.lag_s = time.monotonic() - captured_s
                    # The frames up to the next sample cost less when they are read in one go.
                    nap_s = manifest.frame_spacing_s - maker.frame_interval_s / 2 - _EARLY_S - listener.lag_s
                    time.sleep(max(0, nap_s) * frame.stamped)
        except StreamError as error:
            reason = error.reason
        except Exception as error:
            # Only the type, since a library's message can hold the URL.
            log.error("%s failed with %s", threading.current_thread().name, type(error).__name__)
        listener.trouble(reason)
        listener.disconnected()
        stop.wait((_WRONG_PASSWORD_RETRY_S if reason is Reason.WRONG_PASSWORD else retry_s) * random.uniform(0.6, 1))
        retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
