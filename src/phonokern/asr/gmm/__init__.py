"""The GMM-HMM system: monophones, tied triphones and speaker-adapted training."""
