name: newsgroups
k: 20
dir: null
download: true
