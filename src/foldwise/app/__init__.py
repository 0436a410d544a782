"""The local app: a server on this machine, and a page of plain JavaScript that needs no build step."""
