"""Looking for points: in a box, among choices, or within a step's reach."""
