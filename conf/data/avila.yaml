name: avila
k: 12
dir: null
download: true
