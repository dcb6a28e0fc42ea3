"""What follows a fit: who is in each cluster."""
