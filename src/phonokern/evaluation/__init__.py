"""Error rates, boundary errors, confusions and the HTML report."""
