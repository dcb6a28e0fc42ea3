"""Give each job of a sweep a folder, a process and a GPU, and share centres between jobs."""
