"""python -m gpuclust is the gpuclust command."""

from gpuclust.app.main import main

main()
