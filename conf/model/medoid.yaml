linkage: medoid
metric: euclidean
p: null
memory_limit: null
