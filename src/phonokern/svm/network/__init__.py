"""A small residual network, and its optimiser."""
