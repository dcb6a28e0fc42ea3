name: beer
k: 104
dir: null
download: true
