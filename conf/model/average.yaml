linkage: average
metric: euclidean
p: null
memory_limit: null
