"""The two orders in which a tree grows: level by level, and best leaf first."""
