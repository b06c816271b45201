"""From a scan file to a normalised volume."""
