"""One rule of integration in each module. A rule takes a `Term`, and returns a `Moment` or None."""
