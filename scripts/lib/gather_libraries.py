"""gather_libraries.py TOOLCHAIN PACKAGE FOLDER: readies a staged package for auditwheel.

The programs link conda-forge's gRPC, which needs a newer C++ runtime than old systems have. But
auditwheel never bundles a library that is called libstdc++, and takes each GLIBCXX or CXXABI symbol
version for a demand on the system. So this copies the programs' libraries into FOLDER, and gives
the runtime and its versions names of their own, there and in the programs. auditwheel then bundles
it like any other library, and still checks everything that the system must supply.

The libraries' licences go into the package.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

RUNTIME = "libstdc++.so.6"
OWN_RUNTIME = "libevrc++.so.6"
# Each is as long as the name that it replaces, so nothing in a file moves.
OWN_NAMES = {RUNTIME: OWN_RUNTIME, "GLIBCXX_3": "EVRICXX_3", "CXXABI_": "EVRABI_"}
GCC_PACKAGES = ("libgcc", "libstdcxx")  # They install their licence, and others keep theirs aside.


def libraries_of(programs: list[Path], toolchain: Path) -> set[Path]:
    listing = subprocess.check_output(["ldd", *programs], text=True)
    found = {Path(path) for path in re.findall(r"=> (/.*) \(0x", listing)}
    return {path for path in found if path.resolve().is_relative_to(toolchain)}


def with_own_names(binary: Path) -> bytes:
    content = binary.read_bytes()
    for name, own_name in OWN_NAMES.items():
        content = content.replace(name.encode(), own_name.encode())
    return content


def forget_toolchain(binary: Path) -> None:
    """conda-forge's compiler adds its own folder to the search path, where the originals lie."""
    path = subprocess.check_output(["patchelf", "--print-rpath", binary], text=True).strip()
    relative = ":".join(each for each in path.split(":") if each.startswith("$ORIGIN"))
    subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", relative, binary])


def copy_licences(libraries: set[Path], toolchain: Path, destination: Path) -> None:
    files = {str(library.resolve().relative_to(toolchain)) for library in libraries}
    for record in toolchain.glob("conda-meta/*.json"):
        package = json.loads(record.read_bytes())
        licences = Path(package["extracted_package_dir"], "info", "licenses")
        if files.intersection(package["files"]) and package["name"] not in GCC_PACKAGES:
            shutil.copytree(licences, destination / package["name"])
    shutil.copytree(toolchain / "share/licenses/libstdc++", destination / "libstdc++")


def gather(toolchain: Path, package: Path, folder: Path) -> None:
    programs = list(package.glob("bin/*"))
    libraries = libraries_of(programs, toolchain)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for library in libraries:
        (folder / library.name.replace(RUNTIME, OWN_RUNTIME)).write_bytes(with_own_names(library))
    for program in programs:
        program.write_bytes(with_own_names(program))
    for binary in [*programs, *package.rglob("*.so*")]:
        forget_toolchain(binary)
    copy_licences(libraries, toolchain, package / "licences")


if __name__ == "__main__":
    gather(*(Path(argument).resolve() for argument in sys.argv[1:]))
