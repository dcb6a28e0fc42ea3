name: anuran
k: 10
dir: null
download: true
