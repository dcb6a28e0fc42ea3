"""Tables as they come: the schema that a fit learns of one, and the points that it becomes."""
