# @package _global_
defaults:
  - override /data: blobs

data:
  on_device: true
warm_up: true
time_limit: 600
explain:
  enabled: false
report:
  criteria: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.n: 1e4,1e5,1e6,1e7
      model: imm,greedy,shallow,exkmc,bisect,search,single,ward
