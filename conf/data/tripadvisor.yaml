name: tripadvisor
k: 8
dir: null
download: true
