linkage: centroid
metric: euclidean
p: null
memory_limit: null
