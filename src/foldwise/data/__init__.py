"""Finding, labelling, decoding and preparing samples."""
