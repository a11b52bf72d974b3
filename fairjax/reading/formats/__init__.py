"""Files of each format to tables of cells under a header. Nothing here knows what the columns mean."""
