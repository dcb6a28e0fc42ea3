name: vowel
k: 11
dir: null
download: true
