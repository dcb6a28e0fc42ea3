linkage: single
metric: euclidean
p: null
memory_limit: null
