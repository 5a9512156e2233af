"""What the Tuner is asked to do: its variables, objective and limits."""
