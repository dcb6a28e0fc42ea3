linkage: minimax
metric: euclidean
p: null
memory_limit: null
