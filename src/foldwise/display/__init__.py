"""What pages are made of: blocks, charts and fonts."""
