"""Classifiers of several classes, built from binary subproblems."""
