"""The settings that the command line and the Python API share. They load no library, so --help is instant."""
