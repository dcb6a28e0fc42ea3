name: iris
k: 3
dir: null
download: true
