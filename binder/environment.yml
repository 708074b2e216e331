# What conda has to supply. postBuild installs the rest.
name: hsilib-binder
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0 # on Linux, pip would bring a CUDA build of several GB
  - pip
