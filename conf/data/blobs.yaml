name: blobs
k: ${.centers}
"n": 10000 # rows; quoted because YAML reads a bare n as false
d: 16 # features
centers: 20
dtype: float64
seed: ${seed}
on_device: false # a GPU makes the rows itself, with other random numbers than the host's
