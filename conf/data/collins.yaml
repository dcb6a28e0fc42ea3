name: collins
k: 30
dir: null
download: true
