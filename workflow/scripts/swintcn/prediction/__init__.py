"""Model bundles, and applying one to new scans."""
