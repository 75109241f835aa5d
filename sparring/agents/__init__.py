"""Everything that plays."""
