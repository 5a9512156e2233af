"""The one reader and writer of CSV files, which takes them as people and spreadsheets save them."""
