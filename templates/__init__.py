"""The Jinja templates, a folder for each target."""
