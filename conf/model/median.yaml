linkage: median
metric: euclidean
p: null
memory_limit: null
