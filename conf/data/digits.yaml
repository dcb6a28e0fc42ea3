name: digits
k: 10
dir: null
download: true
