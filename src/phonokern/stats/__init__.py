"""Statistical models of feature frames: Gaussian mixtures, LDA and fMLLR."""
