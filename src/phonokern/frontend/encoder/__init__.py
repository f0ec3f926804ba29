"""A frozen, pretrained speech encoder as a front end."""
