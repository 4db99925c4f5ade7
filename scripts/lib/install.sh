# shellcheck shell=bash
# Installs what a Debian or Ubuntu machine lacks. What apt does not have goes in $tools.

tools=$PWD/.cache/tools
PATH=$PATH:$tools/grpcurl/bin:$tools/promtool

# shellcheck disable=SC2034  # The scripts pick from these.
{
  build_packages=(
    g++ cmake ninja-build pkg-config
    libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev protobuf-compiler
    libprotobuf-c-dev protobuf-c-compiler libnghttp2-dev libssl-dev
    libboost-dev libcli11-dev libspdlog-dev libtomlplusplus-dev libsystemd-dev libgtest-dev
    prometheus-cpp-dev
  )
  ctest_packages=(python3 systemd)
  network_test_packages=(iproute2 nftables openssl)
  packaging_packages=(build-essential debhelper cmake)
  deployment_test_packages=(
    "${packaging_packages[@]}" lintian mandoc bash-completion zsh fish mmdebstrap buildah netavark
    python3-yaml
  )
  lint_packages=(clang-format-19 shellcheck)
  tidy_packages=(clang-tidy-19)
  fuzz_packages=(clang-19 libclang-rt-19-dev)
  model_packages=(gcc libc6-dev spin)
  python_linters=(ruff==0.17.5 mypy==2.4.1)
}
cuda_headers_wheel=nvidia-cuda-runtime-cu12==12.9.79
conda_client_wheel=py-rattler==0.28.0
kubernetes_schema_wheel=kubernetes-validate==1.37.0
grpcurl_package='grpcurl>=1.9.2'
torch_cpu_package='pytorch-cpu>=2.11'
iceoryx_wheel=iceoryx2==0.10.0 # A peer in the benchmark.
python_test_wheels=("$iceoryx_wheel" pytest pytest-xdist grpcio numpy cloudpickle)
lmcache_wheel=lmcache==0.5.7.post1
# Of LMCache's 40 dependencies, those that its server's transfer module imports.
lmcache_needs=(blake3 cachetools cryptography msgspec numba opentelemetry-api pyyaml pyzmq
  sortedcontainers)

have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    echo "error: this needs root, and there is no sudo: $*" >&2
    return 1
  fi
}

need_packages() {
  if ! have apt-get; then
    echo "note: no apt here; assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]})); then
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq -y --no-install-recommends "${missing[@]}"
  fi
}

need_wheels() {
  if [[ ! -x $tools/venv/bin/pip ]]; then
    need_packages python3-venv ca-certificates
    python3 -m venv "$tools/venv"
  fi
  "$tools/venv/bin/pip" install --quiet "$@"
}

have_gpu() { [[ -e /dev/nvidiactl || -e /dev/dxg ]]; }

# The CUDA back end needs cuda.h and nothing else of the toolkit. Sets $cuda_root.
need_cuda_headers() {
  for cuda_root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /usr \
    "$tools/cuda/nvidia/cuda_runtime"; do
    if [[ -f $cuda_root/include/cuda.h ]]; then
      return
    fi
  done
  echo "Fetching cuda.h from $cuda_headers_wheel"
  need_wheels --upgrade --target "$tools/cuda" "$cuda_headers_wheel"
}

have_amd_gpu() { [[ -e /dev/kfd ]]; }

# Likewise the HIP back end, and $hip_root. The distribution's package is for machines without AMD's
# own ROCm.
need_hip_headers() {
  for hip_root in "${HIP_PATH:-}" "${ROCM_PATH:-}" /opt/rocm /usr; do
    if [[ -f $hip_root/include/hip/hip_runtime_api.h ]]; then
      return
    fi
  done
  need_packages libamdhip64-dev
}

# Only unpacked: where it is part of `prometheus`, installing that would start a server.
need_promtool() {
  if have promtool || ! have apt-get; then
    return
  fi
  echo "Unpacking promtool from the distribution's package"
  as_root apt-get update -qq
  mkdir -p "$tools/promtool"
  (
    cd "$tools/promtool" || exit
    apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
    dpkg-deb --fsys-tarfile ./*.deb | tar -x --strip-components=3 ./usr/bin/promtool
    rm ./*.deb
  )
}

need_deployment_test_tools() {
  need_packages "${deployment_test_packages[@]}"
  need_wheels "$kubernetes_schema_wheel"
  PATH=$PATH:$tools/venv/bin
}

# conda_create PREFIX PACKAGE...: from conda-forge, with whatever client the machine has or can get.
conda_create() {
  local client
  for client in micromamba mamba conda; do
    if have "$client"; then
      "$client" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
      return
    fi
  done
  need_wheels "$conda_client_wheel"
  "$tools/venv/bin/python" scripts/lib/conda_install.py "$@"
}

# Neither distribution packages grpcurl.
need_grpcurl() {
  if ! have grpcurl; then
    echo "Installing grpcurl from conda-forge"
    conda_create "$tools/grpcurl" "$grpcurl_package"
  fi
}

# Sets $torch_python to a Python of python3's version that has PyTorch and the tests' wheels.
# PyPI's PyTorch brings 5 GB of CUDA libraries, so a machine with no GPU takes conda-forge's.
need_torch() {
  need_packages python3-venv ca-certificates
  local version prefix
  version=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
  prefix=$tools/torch-$version
  torch_python=$prefix/bin/python
  if [[ ! -e $prefix/has-torch ]]; then
    echo "Installing PyTorch"
    rm -rf "$prefix"
    if have_gpu; then
      python3 -m venv "$prefix"
      "$torch_python" -m pip install --quiet torch
    else
      conda_create "$prefix" "python=$version" "$torch_cpu_package" numpy pip
      chmod +x "$prefix/bin/torch_shm_manager" # Its package lacks the mode.
    fi
    touch "$prefix/has-torch"
  fi
  local pip=("$torch_python" -m pip install --quiet --no-compile --root-user-action ignore)
  "${pip[@]}" "${python_test_wheels[@]}" "${lmcache_needs[@]}" --no-warn-conflicts
  "${pip[@]}" --no-deps --only-binary :all: "$lmcache_wheel"
}
