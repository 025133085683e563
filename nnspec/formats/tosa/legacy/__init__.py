"""The TOSA versions before 1.0, which are upgraded on reading and downgraded on writing."""
