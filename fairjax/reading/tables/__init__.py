"""Tables of cells to tidy frames: legs, splits, clubs and tables whose columns the user names."""
