linkage: ward
metric: euclidean
p: null
memory_limit: null
distance_threshold: null # keep the merges below this height, instead of cutting at k
