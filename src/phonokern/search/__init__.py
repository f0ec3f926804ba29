"""Lexicon, language model and HMMs become a graph; scores and a graph become paths."""
