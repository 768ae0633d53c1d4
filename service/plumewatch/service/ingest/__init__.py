"""From a stream of video to clips, or to the reason why there are none."""
