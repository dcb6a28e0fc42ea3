linkage: enclosing_ball
metric: euclidean
p: null
memory_limit: null
