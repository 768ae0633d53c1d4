"""Simulated cameras, served over RTSP."""
