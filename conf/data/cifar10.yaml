name: cifar10
k: 10
dir: null
download: true
