"""The families of linkages. Each joins an engine to a way of measuring between clusters."""
