"""Sessions as files: tables, JSON and bundles."""
