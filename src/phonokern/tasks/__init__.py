"""The Python API: one function per command, from paths or records to records."""
