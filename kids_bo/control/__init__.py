"""The control room: links to machines, the run that an operator starts, and its live page."""
