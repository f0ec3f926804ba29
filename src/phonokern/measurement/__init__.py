"""Acoustic measures of timed phones, for phoneticians."""
