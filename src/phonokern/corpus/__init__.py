"""Folder layouts become a Corpus; text normalisation; checks."""
