"""Our methods inside other tools. Import `xopt` or `ax` from here; each needs its extra."""
