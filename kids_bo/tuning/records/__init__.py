"""Readings as they are stored: in memory, in a journal and in logs."""
