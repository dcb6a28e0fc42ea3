# One Slurm array, with a GPU for each job. Set hydra.launcher.partition and .account as needed.
defaults:
  - submitit_slurm

gpus_per_node: 1 # null for none
cpus_per_task: 8
mem_gb: 32
timeout_min: 240
array_parallelism: 64
