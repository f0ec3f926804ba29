"""The default recogniser: a kernel machine on the states of a pretrained encoder."""
