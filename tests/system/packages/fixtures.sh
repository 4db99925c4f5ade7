# shellcheck shell=bash
# What Packages.Build and Packages.MakeACleanRoot leave for the other tests.
source tests/support/shell.sh

fixtures=$BUILD_DIR/tests/system/packages/fixtures
packages=$fixtures/packages
clean_root=$fixtures/root.tar

need_built_packages() { [[ -d $packages ]] || skip "no packages were built"; }

need_clean_root() {
  need_namespaces
  [[ -f $clean_root ]] || skip "no clean root was made"
}
