"""Tables as they come, with categories and missing values, and the points that they become."""
