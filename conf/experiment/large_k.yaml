# @package _global_
defaults:
  - override /data: blobs

experiment:
  name: large_k
  methods: [complete, average, single]
  metric: euclidean
  rows: [100, 300, 1000, 3000, 10000] # sampled from the distinct rows of the data
