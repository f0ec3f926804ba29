"""Compiled kernel values and weighted sums of them."""
