name: qsarfish
k: 8
dir: null
download: true
