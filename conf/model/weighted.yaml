linkage: weighted
metric: euclidean
p: null
memory_limit: null
