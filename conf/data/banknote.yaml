name: banknote
k: 8
dir: null
download: true
