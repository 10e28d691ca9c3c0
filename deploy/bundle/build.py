"""Builds DIR/hyac-watch from the Python that runs this, with its packages and its C library."""

import argparse
import compileall
import importlib.metadata
import marshal
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from fnmatch import fnmatch
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from py_compile import PycInvalidationMode

import certifi

import runtime_watcher

HERE = Path(__file__).parent
PACKAGES = ["cffi", "cryptography", "dnspython", "pymongo"]
# Compiled modules cannot be loaded from an archive. pymongo can do without its one.
UNPACKED = ("_cffi_backend", "bson", "cryptography")
ARCHIVED = ("dns", "pymongo")
# Large parts of the standard library that the watcher has no use for.
UNUSED = """
    *-packages *dbm* *sqlite3* *tkinter* _bz2* _codecs_??.* _crypt* _curses* _lzma* _test* _uuid*
    *_test.* config-* curses distutils ensurepip idlelib lib2to3 nis.* pydoc* readline.* test
    turtle* unittest venv xx* _xx*
""".split()
# Python reads this file beside itself in place of every setting of the environment.
SEARCH_PATH = ["modules.zip", "extensions", "watcher"]


def main():
    parser = argparse.ArgumentParser(prog="scripts/bundle", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = parser.parse_args().folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        sys.exit(f"error: {folder} is not an empty folder. Nothing was built.")
    if sys.platform != "linux" or not all(map(shutil.which, ["cc", "strip", "ldd"])):
        sys.exit("error: a bundle is built on Linux with glibc and a C compiler, or in Docker.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as work:
            build(Path(work) / "bundle")
            shutil.copytree(Path(work) / "bundle", folder, dirs_exist_ok=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot build {folder}: {error}")
    print(f"Built {folder / 'hyac-watch'}")


def build(folder):
    lib = folder / "lib"
    lib.mkdir(parents=True)
    run("cc", "-O2", "-static", "-s", "-o", folder / "hyac-watch", HERE / "launcher.c")
    shutil.copy(HERE / "start.py", lib)
    shutil.copy(certifi.where(), lib / "authorities.pem")
    shutil.copy(sys.executable, lib / "python")
    (lib / "python._pth").write_text("\n".join(SEARCH_PATH))
    add_watcher(lib / "watcher" / "runtime_watcher")
    binaries = [sys.executable, *add_standard_library(lib), *add_packages(lib)]
    add_shared_libraries(lib, binaries)
    shutil.make_archive(str(lib / "modules"), "zip", lib / "modules")
    shutil.rmtree(lib / "modules")
    run("strip", "--strip-unneeded", lib / "python", *lib.rglob("*.so*"))
    # Whatever the umask: the container's user is seldom the one who built this.
    run("chmod", "-R", "u+w,a+rX", folder)


def add_watcher(target):
    """As source, in a folder of its own: the command's Python imports it too, of any version."""
    skipped = shutil.ignore_patterns("__pycache__", "management", "*.toml", "*.egg-info", "build")
    shutil.copytree(Path(runtime_watcher.__file__).parent, target, ignore=skipped)
    # Copying a bundle changes the times of its files, by which bytecode is otherwise checked.
    compileall.compile_dir(target, quiet=1, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)


def add_standard_library(lib):
    source = Path(sysconfig.get_path("stdlib"))
    for entry in filter(is_used, source.iterdir()):
        for file in [entry] if entry.suffix == ".py" else entry.rglob("*.py"):
            add_bytecode(file, lib / "modules" / file.relative_to(source))
    extensions = [*filter(is_used, (source / "lib-dynload").iterdir())]
    for file in extensions:
        copy(file, lib / "extensions" / file.name)
    return extensions


def is_used(path):
    return not any(fnmatch(path.name, pattern) for pattern in UNUSED)


def add_packages(lib):
    extensions = []
    for file in (file for name in PACKAGES for file in importlib.metadata.files(name)):
        unpacked = file.parts[0].startswith(UNPACKED)
        if file.suffix == ".py" and (unpacked or file.parts[0] in ARCHIVED):
            add_bytecode(file.locate(), lib / ("extensions" if unpacked else "modules") / file)
        elif file.suffix == ".so" and unpacked:
            copy(file.locate(), lib / "extensions" / file)
            extensions.append(file.locate())
        elif "licenses" in file.parts:
            copy(file.locate(), lib / "licenses" / file.parts[0] / file.name)
    return extensions


def add_bytecode(source, target):
    code = SourceFileLoader(source.stem, str(source)).get_code(source.stem)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The rest of the header is about the source, which is left out.
    target.with_suffix(".pyc").write_bytes(MAGIC_NUMBER + bytes(12) + marshal.dumps(code))


def add_shared_libraries(lib, binaries):
    listing = run("ldd", *binaries)
    for name, path in set(re.findall(r"^\t(\S+) => (/.*) \(0x", listing, re.MULTILINE)):
        shutil.copy(path, lib / Path(name).name)
    shutil.copy(re.search(r"^\t(/\S*/ld-\S+)", listing, re.MULTILINE)[1], lib / "hyac-watch")


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    main()
