"""From cameras to news of them: decoding, the detector and the trackers. A plant has one station, or many."""
