"""Acoustic models: frames in, a (frames, states) matrix of log scores out."""
