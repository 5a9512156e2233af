"""From the beliefs to the next setting, a route, and the recommendation."""
