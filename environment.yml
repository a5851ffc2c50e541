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
  # For scripts/control-plane.
  - curl
  - openssl
  - procps-ng
  - python
