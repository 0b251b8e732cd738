"""The overlay: a cached tree of links to the ConvLab package, with patches and with the data that ConvLab expects."""

import hashlib
import inspect
import os
import pickle
import shutil
import sys
import warnings
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from trippy_dst.adapters.convlab import patches, workspace
from trippy_dst.adapters.convlab.goal_model import read_goal_model
from trippy_dst.adapters.dst_registration import register_as_dst
from trippy_dst.core.errors import InputError, MissingExtraError, require_extra
from trippy_dst.core.paths import get_data_directory

_CACHE_SUBDIRECTORY = "convlab-mirrors"
_DOMAINS = ("attraction", "hospital", "hotel", "police", "restaurant", "taxi", "train")
_DATASET_PATH = "unified_datasets/multiwoz21"
_GOAL_MODEL_PATH = "multiwoz/goal/new_goal_model.pkl"
_DATA_FILES = {
    **{f"multiwoz/db/{domain}_db.json": f"convlab/multiwoz/db/{domain}_db.json" for domain in _DOMAINS},
    **{f"multiwoz/{name}": f"convlab/multiwoz/{name}" for name in ("value_set.json", "value_dict.json")},
    f"{_DATASET_PATH}/data.zip": "multiwoz21/data.zip",
    _GOAL_MODEL_PATH: f"convlab/{_GOAL_MODEL_PATH}",
}
"""Maps each path under ConvLab's `data/` to the path under our data directory."""
_GENERATED_MODULES = {
    f"{_DATASET_PATH}/preprocess.py": "from trippy_dst.adapters.convlab.dataset_hooks import *\n",
    f"{_DATASET_PATH}/database.py": "from trippy_dst.adapters.convlab.database import UnifiedDatabase as Database\n",
}


@cache
def prepare_convlab() -> Path:
    """Put the overlay first on `sys.path`, building it if necessary, and return its directory.

    The installed ConvLab package is not modified.
    """
    package_directory = _find_convlab_package()
    # A worker process inherits its parent's `sys.path`, and so finds the overlay instead of the installed package.
    if (overlay_directory := package_directory.parent).parent.name != _CACHE_SUBDIRECTORY:
        overlay_directory = _get_or_build_overlay(package_directory)
        sys.path.insert(0, str(overlay_directory))
        _relocate_imported_modules(package_directory, overlay_directory / "convlab")
    invalidate_caches()
    with warnings.catch_warnings():
        # ConvLab's docstrings have invalid escapes, and fuzzywuzzy warns that an optional C extension is missing.
        warnings.simplefilter("ignore")
        import_module("convlab.util.multiwoz.dbquery")
    register_as_dst()
    return overlay_directory


def _get_or_build_overlay(package_directory: Path) -> Path:
    data_files = _find_data_files()
    # Every file is part of the key, since a git checkout changes without being reinstalled.
    package_files = [
        path for path in package_directory.rglob("*") if path.parent.name != "__pycache__" and path.is_file()
    ]
    input_paths = (*sorted(package_files), *data_files.values())
    timestamps = [(str(path), path.stat().st_mtime_ns) for path in input_paths]
    build_sources = [inspect.getsource(module) for module in (sys.modules[__name__], patches, workspace)]
    cache_key = hashlib.sha256(repr((timestamps, build_sources)).encode()).hexdigest()[:16]
    overlay_directory = user_cache_path("trippy-dst") / _CACHE_SUBDIRECTORY / cache_key
    if not overlay_directory.is_dir():
        _build_overlay(overlay_directory, package_directory, data_files)
    return overlay_directory


def _find_convlab_package() -> Path:
    spec = find_spec("convlab")
    if spec is None or spec.origin is None:
        raise MissingExtraError(
            'ConvLab is not installed: run `pip install ".[convlab]"` in your clone of trippy-dst, '
            "then `pip install --no-deps convlab==3.0.1`"
        )
    require_extra("convlab", "requests", "boto3", "fuzzywuzzy")
    return Path(spec.origin).parent


def _find_data_files() -> dict[str, Path]:
    data_directory = get_data_directory().absolute()
    data_files = {convlab_path: data_directory / source_path for convlab_path, source_path in _DATA_FILES.items()}
    for path in data_files.values():
        if not path.is_file():
            raise InputError(f"{path} is missing: run `trippy-dst data fetch convlab`, or set TRIPPY_DST_DATA")
    return data_files


def _build_overlay(overlay_directory: Path, package_directory: Path, data_files: dict[str, Path]) -> None:
    """Create `overlay_directory` atomically, so that concurrent processes can build it."""
    overlay_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=overlay_directory.parent, prefix=".") as temporary_directory:
        build_directory = Path(temporary_directory) / "overlay"
        # Directories cannot be links, since ConvLab's relative paths leave them with `..`.
        shutil.copytree(
            package_directory, build_directory / "convlab", copy_function=_link_file, ignore=_find_ignored_names
        )
        module_paths = {path.relative_to(package_directory).as_posix() for path in package_directory.rglob("*.py")}
        for module_path in module_paths.union(patches.PATCHES):
            patches.patch_module(build_directory / "convlab", module_path)
        for convlab_path, source_path in data_files.items():
            target_path = build_directory / "data" / convlab_path
            target_path.parent.mkdir(parents=True, exist_ok=True)
            if convlab_path == _GOAL_MODEL_PATH:
                target_path.write_bytes(pickle.dumps(read_goal_model(source_path), protocol=4))
            else:
                _link_file(source_path, target_path)
        for convlab_path, source in _GENERATED_MODULES.items():
            (build_directory / "data" / convlab_path).write_text(source, encoding="utf-8")
        try:
            build_directory.rename(overlay_directory)
        except OSError:
            if not overlay_directory.is_dir():
                raise


def _find_ignored_names(directory: str, names: list[str]) -> list[str]:
    """Select bytecode and dangling links, of which ConvLab's repository has one, among the `names` in `directory`."""
    return [name for name in names if name == "__pycache__" or not Path(directory, name).exists()]


def _link_file(source_path: str | Path, target_path: str | Path) -> None:
    try:
        Path(target_path).symlink_to(source_path)
    except OSError:  # Windows allows symbolic links only for privileged users.
        shutil.copyfile(source_path, target_path)


def _relocate_imported_modules(package_directory: Path, overlay_package: Path) -> None:
    """Point `__file__` and `__path__` of the ConvLab modules that are already imported at `overlay_package`."""

    def relocate_path(path: str) -> str:
        return str(overlay_package / os.path.relpath(path, package_directory))

    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "convlab":
            if module_file := getattr(module, "__file__", None):
                module.__file__ = relocate_path(module_file)
            if hasattr(module, "__path__"):
                module.__path__ = [relocate_path(path) for path in module.__path__]
