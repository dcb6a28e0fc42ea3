# @package _global_
experiment:
  name: lower_bounds
  seeds: 5 # hypercubes of each size, counted from `seed`
  most_features: 512 # of a hypercube, which otherwise has k^3
  sizes: # the first argument of each generator; [] leaves one out
    single_diameter: [2, 4, 8, 12, 16, 24]
    single_average_diameter: [4, 8, 12, 16, 24]
    complete_diameter: [2, 3, 4, 5, 6, 7, 8]
    average_separation: [3, 4, 5, 6, 7, 8]
    average_diameter: [3, 4, 5, 6, 7, 8]
    shared_separation: [5, 11, 21, 41, 81]
    single_separation: [5, 10, 20, 40, 80]
    complete_separation: [2, 3, 4, 5, 6]
    hypercube: [2, 4, 8, 16, 32, 64]
