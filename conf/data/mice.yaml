name: mice
k: 8
dir: null
download: true
