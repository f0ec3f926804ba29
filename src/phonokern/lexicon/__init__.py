"""From typed text to phones: tokens, dictionaries, G2P and phonological features."""
