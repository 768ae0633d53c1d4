"""Tracking and the alarm lifecycle. Time is an argument: nothing here reads a clock, starts a thread or does I/O."""
