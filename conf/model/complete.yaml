linkage: complete
metric: euclidean
p: null
memory_limit: null
