"""What every reader produces and everything else consumes."""
