name: poker
k: 10
dir: null
download: true
