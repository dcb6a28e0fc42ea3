linkage: ward
metric: euclidean
p: null
memory_limit: null
