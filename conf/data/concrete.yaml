name: concrete
k: 8
dir: null
download: true
