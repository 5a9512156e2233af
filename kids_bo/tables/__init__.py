"""The one reader and writer of tables, which takes them as people and spreadsheets save them."""
