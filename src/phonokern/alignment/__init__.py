"""Forced alignment: phone models, the boundary model, long audio and their training."""
