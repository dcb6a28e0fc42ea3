# Jobs side by side on this machine: one to a GPU, or else up to four that share the cores.
defaults:
  - joblib

n_jobs: ${jobs_at_once:${backend}}
batch_size: 1 # so that no job waits behind a long one while a GPU is free
