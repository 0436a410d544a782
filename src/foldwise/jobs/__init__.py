"""What every stage shares: the cache, atomic files, output folders, progress and workers."""
