"""Speech recognition: acoustic models, the decoder and speaker adaptation."""
