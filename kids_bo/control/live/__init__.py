"""The page that follows a journal as it grows."""
