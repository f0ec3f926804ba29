"""One module per command, named after it; each defines `command` and imports its task lazily."""
