"""The segment classifier: one label for each given stretch of speech."""
