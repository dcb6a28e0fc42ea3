name: bng
k: 24
dir: null
download: true
