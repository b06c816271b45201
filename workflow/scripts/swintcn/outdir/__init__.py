"""What an outdir knows of itself: which files are swintcn's, and which are stale or damaged."""
