# @package _global_
defaults:
  - override /model: average

experiment:
  name: linkage_table
  methods: [average, complete, single]
  metrics: [euclidean, cityblock, chebyshev]

hydra:
  sweeper:
    params:
      data: airfoil,banknote,collins,concrete,digits,geomusic,mice,qsarfish,tripadvisor,vowel
