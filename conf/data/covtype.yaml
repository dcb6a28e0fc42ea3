name: covtype
k: 7
dir: null
download: true
