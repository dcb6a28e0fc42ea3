"""Pages and tables for a run and for a sweep."""
