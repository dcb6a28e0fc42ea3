name: sensorless
k: 11
dir: null
download: true
