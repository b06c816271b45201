"""Who is in the study: scans, participants, exclusions and folds."""
