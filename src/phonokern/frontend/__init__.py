"""The front end: audio to features, with VAD, CMVN, VTLN and a cache."""
