"""What the jobs of a sweep add to a run: a folder and a process of their own, a GPU, sharing."""
