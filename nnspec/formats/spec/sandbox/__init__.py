"""All that a running spec can reach of Python, with what each use costs."""
