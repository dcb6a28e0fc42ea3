name: airfoil
k: 8
dir: null
download: true
