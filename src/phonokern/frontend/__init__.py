"""Samples become feature frames; transforms of frames."""
