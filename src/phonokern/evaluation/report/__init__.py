"""One self-contained HTML page of figures, confusions and recordings to listen to."""
