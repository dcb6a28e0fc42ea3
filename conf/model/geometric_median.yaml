linkage: geometric_median
metric: euclidean
p: null
memory_limit: null
