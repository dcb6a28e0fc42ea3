"""The pages, tables and figures of a run and of a sweep."""
