name: berth
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
  - llvmdev=22.1
  - cxx-compiler
  - zlib
  - zstd
  - libxml2-devel
  - libffi
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - etcd=3.4.16
  - shellcheck
  - kubernetes-helm=4.2.0
  - patchelf
  - go-nocgo=1.26
  # For the HTML report: its linter, and a browser to test it in.
  - biome=2.4
  - firefox
  - geckodriver
  # Firefox needs these even when headless, and its package does not say so.
  - gtk3
  - alsa-lib
  - dbus
  # For scripts/control-plane.
  - curl
  - openssl
  - procps-ng
  - python
