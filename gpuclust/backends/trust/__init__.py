"""Whether a GPU may be given a job: its self-check, and the faults that it has shown since."""
