name: letter
k: 26
dir: null
download: true
