"""The stages of `train`, and the working folder that lets it resume."""
