# @package _global_
experiment:
  name: explainable_table
  seeds: 30 # counted from `seed`
  methods: [search, shallow, bisect, greedy, imm, exkmc, random]

seed: 1
model:
  reference: sklearn
  n_init: 10

hydra:
  sweeper:
    params:
      data: anuran,avila,beer,bng,cifar10,collins,covtype,digits,iris,letter,mice,newsgroups,pendigits,poker,sensorless,vowel
