name: geomusic
k: 8
dir: null
download: true
