# shellcheck shell=bash
# Configures and builds. Source install.sh first.

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# configure FOLDER [CMAKE_ARGUMENT...]
configure() {
  # Unlike -G, the variable yields to a folder that was configured otherwise.
  CMAKE_GENERATOR=Ninja cmake -S . -B "$@" ${cuda_root:+"-DCUDAToolkit_ROOT=$cuda_root"}
}

# build FOLDER TARGET...
build() {
  cmake --build "$1" --parallel "$jobs" --target "${@:2}"
}
