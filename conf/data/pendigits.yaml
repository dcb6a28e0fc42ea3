name: pendigits
k: 10
dir: null
download: true
