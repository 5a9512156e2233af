"""The named problems, and the policies that can play each."""
