"""Results, turned into the blocks of a page."""
