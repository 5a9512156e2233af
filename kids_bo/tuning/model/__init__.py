"""From the readings to beliefs about the objective, the limits and failures."""
