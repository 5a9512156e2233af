"""How a reading is taken over a link, within the bounds and the step limits."""
