# shellcheck shell=bash
# What the Python package is built with. Source install.sh first.

python_build_wheels=(nanobind==3.1.0 scikit-build-core==1.2.1)
# shellcheck disable=SC2034  # The scripts pick from these.
{
  python_versions=(3.10 3.11 3.12 3.13 3.14 3.15)
  wheel_tools=(auditwheel==6.8.2 patchelf==0.19.3.0 wheel==0.48.0)
}
python_options=()

# build_with_python INTERPRETER: installs the build's wheels there. Sets $build_python, and
# $python_options, which make CMake build the package for it.
build_with_python() {
  build_python=$1
  "$build_python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
    "${python_build_wheels[@]}"
  # shellcheck disable=SC2034  # The scripts pass it to configure().
  python_options=(-DEVRING_PYTHON=ON "-DPython_EXECUTABLE=$build_python")
}

# The same, with a virtual environment of $PYTHON or python3.
need_python_build() {
  need_packages python3-dev python3-venv ca-certificates
  local python=${PYTHON:-python3} venv
  # shellcheck disable=SC2154  # install.sh sets it.
  venv=$tools/build-$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
  if [[ ! -x $venv/bin/pip ]]; then
    "$python" -m venv "$venv"
  fi
  build_with_python "$venv/bin/python"
}

# stage_package FOLDER: adds the package that was built there to FOLDER/staged/evring.
stage_package() {
  cmake --install "$1" --component python --prefix "$1/staged" >/dev/null
}

# pack_wheel FOLDER: puts the staged package into a wheel in FOLDER/packed. Unlike `pip wheel .`, it
# compiles nothing again.
pack_wheel() {
  rm -rf "$1/packed"
  "$build_python" -m pip wheel . --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --wheel-dir "$1/packed" --config-settings={wheel.cmake=false,wheel.platlib=true} \
    --config-settings={wheel.packages="$1/staged/evring",sdist.inclusion-mode=manual}
}
