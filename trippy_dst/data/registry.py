"""The named data sets: their download URLs, their files under the data directory, and loading by name or path."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from trippy_dst.core.errors import InputError
from trippy_dst.core.files import read_json
from trippy_dst.core.paths import get_data_directory
from trippy_dst.core.schema import Schema
from trippy_dst.data.archives import find_file, load_json, report_format_errors
from trippy_dst.data.corpus import SPLITS, Corpus
from trippy_dst.data.format_detection import read_path
from trippy_dst.data.multiwoz.versions import read_multiwoz21, read_multiwoz22, read_multiwoz24
from trippy_dst.data.readers import labelled_spans
from trippy_dst.data.readers.markup import read_markup
from trippy_dst.data.readers.sgd_schemas import VARIANT_DIRECTORIES, read_sgd_dataset
from trippy_dst.data.readers.tool_calls import read_lucid, read_seal_tools

_GITHUB = "https://raw.githubusercontent.com"
_CONVLAB = f"{_GITHUB}/ConvLab/ConvLab-3/2a168fc9843e54a468ddec71e001b7559c36aff4/data"
_M2M = f"{_GITHUB}/google-research-datasets/simulated-dialogue/9c5752ffa60d00c58efe52ce2ec6a29f2c2bb47b"
_SGD = f"{_GITHUB}/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78"
_MULTIWOZ22 = f"{_GITHUB}/budzianowski/multiwoz/fe0c8e65cfcd8462bd33c86e35f21addc84ca82b/data/MultiWOZ_2.2"
_MULTIWOZ24 = f"{_GITHUB}/smartyfh/MultiWOZ2.4/6807c1d85f547fcaae10494d26991d2d37c90a63/data"
_LABEL_MAPS = f"{_GITHUB}/salesforce/coco-dst/d092bb4d77d1419e08f85d3e25b86bc183e12554/trippy-public/dataset_config"
_SEAL_TOOLS = f"{_GITHUB}/fairyshine/Seal-Tools/ce753ecd60ed08dd376984035de531ab8421f1c6/Seal-Tools_Dataset"
_LUCID = f"{_GITHUB}/apple/ml-lucid-datagen/0864c8e6a0815a8700b958318c27322ba85bb9aa/lucid_v1.0"
_SLURP = f"{_GITHUB}/pswietojanski/slurp/8eb16545762be97ace75334109d73824217311f1/dataset/slurp"
_SNIPS = f"{_GITHUB}/sonos/nlu-benchmark/b86ac7f1577868c42158d0dec77db50956046696/2017-06-custom-intent-engines"
_POLYAI = f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
CHECKSUMS: dict[str, str] = read_json(Path(__file__).with_name("checksums.json"))
"""The SHA-256 of each published file, by its path under the data directory. Every URL names a commit."""


@dataclass(frozen=True)
class Download:
    path: str
    """Relative to the data directory."""
    url: str

    def exists_in(self, data_directory: Path) -> bool:
        """Return whether the file is in `data_directory`, plain or gzipped."""
        return find_file(data_directory / self.path) is not None


def _read_detected_format(directory: Path) -> Corpus:
    return read_path(directory, None, "train")


@dataclass(frozen=True)
class Dataset:
    description: str
    license: str
    directory: str
    """Relative to the data directory, or absolute for data that ships with the package."""
    downloads: tuple[Download, ...]
    read: Callable[..., Corpus] | None = _read_detected_format
    """Takes the path of `directory`. None for files that are not dialogues."""
    label_maps_path: str = ""
    """The file of TripPy's label maps, relative to the data directory."""
    selects_splits: bool = False
    """Whether `read` also takes the names of the splits to read, and skips the files of the others."""

    def get_status(self, data_directory: Path) -> str:
        """Return "complete", "partial" or "missing", from the files in `data_directory`."""
        exists = [download.exists_in(data_directory) for download in self.downloads]
        return "complete" if all(exists) else "partial" if any(exists) else "missing"


def _make_downloads(directory: str, base_url: str, *file_names: str) -> tuple[Download, ...]:
    return tuple(Download(f"{directory}/{name}", f"{base_url}/{name}") for name in file_names)


def _make_pinned_downloads(directory: str, base_url: str) -> tuple[Download, ...]:
    """Return a download for each file under `directory` that `CHECKSUMS` lists."""
    paths = (path for path in CHECKSUMS if path.startswith(f"{directory}/"))
    return tuple(Download(path, base_url + path.removeprefix(directory)) for path in paths)


def _list_dialogue_files(**file_counts: int) -> list[str]:
    return [f"{split}/dialogues_{index + 1:03}.json" for split, count in file_counts.items() for index in range(count)]


_MULTIWOZ21_ARCHIVE = Download("multiwoz21/data.zip", f"{_CONVLAB}/unified_datasets/multiwoz21/data.zip")
_MULTIWOZ_MAPS, _WOZ_MAPS = _make_downloads("label-maps", _LABEL_MAPS, "multiwoz21.json", "woz2.json")
_M2M_FILES = ("train.json", "dev.json", "test.json")
_SGD_SCHEMAS = ("train/schema.json", "dev/schema.json", "test/schema.json")
_TABLES = ("attraction", "hospital", "hotel", "police", "restaurant", "taxi", "train")
DATASETS = {
    "multiwoz21": Dataset(
        "MultiWOZ 2.1", "MIT", "multiwoz21", (_MULTIWOZ21_ARCHIVE, _MULTIWOZ_MAPS), read_multiwoz21, _MULTIWOZ_MAPS.path
    ),
    "multiwoz22": Dataset(
        "MultiWOZ 2.2, with intents",
        "MIT",
        "multiwoz22",
        (
            *_make_downloads("multiwoz22", _MULTIWOZ22, "schema.json", "dialog_acts.json"),
            *_make_downloads("multiwoz22", _MULTIWOZ22, *_list_dialogue_files(train=17, dev=2, test=2)),
            _MULTIWOZ_MAPS,
        ),
        read_multiwoz22,
        _MULTIWOZ_MAPS.path,
    ),
    "multiwoz24": Dataset(
        "MultiWOZ 2.4: corrected validation and test labels",
        "MIT",
        "multiwoz24",
        (*_make_downloads("multiwoz24", _MULTIWOZ24, "MULTIWOZ2.4.zip"), _MULTIWOZ21_ARCHIVE, _MULTIWOZ_MAPS),
        read_multiwoz24,
        _MULTIWOZ_MAPS.path,
    ),
    "woz": Dataset(
        "WOZ 2.0",
        "Apache-2.0 (ConvLab's copy)",
        "woz",
        (Download("woz/data.zip", f"{_CONVLAB}/unified_datasets/woz/data.zip"), _WOZ_MAPS),
        label_maps_path=_WOZ_MAPS.path,
    ),
    "sim-m": Dataset(
        "M2M: movie tickets", "provided as is", "m2m/sim-M", _make_downloads("m2m/sim-M", f"{_M2M}/sim-M", *_M2M_FILES)
    ),
    "sim-r": Dataset(
        "M2M: restaurants", "provided as is", "m2m/sim-R", _make_downloads("m2m/sim-R", f"{_M2M}/sim-R", *_M2M_FILES)
    ),
    "sgd": Dataset(
        "Schema-Guided Dialogue, with SGD-X's schemas",
        "CC BY-SA 4.0",
        "sgd",
        (
            *_make_downloads("sgd", _SGD, *_SGD_SCHEMAS, *_list_dialogue_files(train=127, dev=20, test=34)),
            *_make_downloads("sgd", _SGD, *(f"{path}/{name}" for path in VARIANT_DIRECTORIES for name in _SGD_SCHEMAS)),
        ),
        read_sgd_dataset,
        selects_splits=True,
    ),
    "written": Dataset(
        "Model-written dialogues in many domains; ships with the package",
        "Apache-2.0",
        str(Path(__file__).absolute().with_name("written")),
        (),
        read_markup,
        selects_splits=True,
    ),
    "seal-tools": Dataset(
        "Seal-Tools: generated tool requests, for training",
        "Apache-2.0",
        "seal-tools",
        _make_pinned_downloads("seal-tools", _SEAL_TOOLS),
        read_seal_tools,
    ),
    "lucid": Dataset(
        "LUCID: generated dialogues, for training",
        "Apple's own licence",
        "lucid",
        _make_pinned_downloads("lucid", _LUCID),
        read_lucid,
    ),
    "slurp": Dataset(
        "SLURP: single utterances, for training",
        "CC BY 4.0",
        "slurp",
        _make_pinned_downloads("slurp", _SLURP),
        labelled_spans.read_slurp,
    ),
    "snips": Dataset(
        "SNIPS: single utterances, for training",
        "CC0 1.0",
        "snips",
        tuple(
            Download(f"snips/train_{intent}_full.json", f"{_SNIPS}/{intent}/train_{intent}_full.json")
            for intent in labelled_spans.SNIPS_INTENTS
        ),
        labelled_spans.read_snips,
    ),
    "restaurants8k": Dataset(
        "RESTAURANTS-8k: single turns, for evaluation",
        "CC BY 4.0",
        "restaurants8k",
        _make_pinned_downloads("restaurants8k", f"{_POLYAI}/span_extraction/restaurant8k"),
        labelled_spans.read_restaurants8k,
    ),
    "nlupp": Dataset(
        "NLU++: single turns, for evaluation",
        "CC BY 4.0",
        "nlupp",
        _make_pinned_downloads("nlupp", f"{_POLYAI}/nlupp/data"),
        labelled_spans.read_nlupp,
    ),
    "convlab": Dataset(
        "ConvLab's databases and goals, for chat and simulate",
        "Apache-2.0",
        "convlab",
        (
            *_make_downloads("convlab", _CONVLAB, *(f"multiwoz/db/{table}_db.json" for table in _TABLES)),
            *_make_downloads("convlab", _CONVLAB, "multiwoz/value_dict.json", "multiwoz/value_set.json"),
            *_make_downloads("convlab", _CONVLAB, "multiwoz/goal/new_goal_model.pkl"),
            _MULTIWOZ21_ARCHIVE,
        ),
        read=None,
    ),
}


def load_corpus(
    name: str, schema: Schema | None = None, split: str = "train", *, splits: Collection[str] = SPLITS
) -> Corpus:
    """Load a data set.

    Args:
        name: A key of `DATASETS` in any letter case, or a path.
        schema: The schema of JSON Lines data. The other formats include their own.
        split: The split that a single file of dialogues becomes.
        splits: The splits that the caller needs. The large data sets, `sgd` and `written`, then load no others.
            Without train, SGD's `Corpus.schema` has only the ontology's slots.
    """
    if (dataset := DATASETS.get(name.lower())) and dataset.read:
        directory = get_data_directory() / dataset.directory
        # An unfinished download leaves only directories and hidden files.
        if not any(directory.rglob("[!.]*.*")):
            raise InputError(
                f"{directory} has no data: run `trippy-dst data fetch {name.lower()}`, or set TRIPPY_DST_DATA"
            )
        corpus = dataset.read(directory, splits) if dataset.selects_splits else dataset.read(directory)
        return replace(corpus, name=name.lower(), label_maps=_load_label_maps(dataset))
    if (path := Path(name).expanduser()).exists():
        return read_path(path, schema, split)
    names = ", ".join(key for key, dataset in DATASETS.items() if dataset.read)
    raise InputError(f"{name} is neither a file, a directory nor one of the data sets {names}")


def _load_label_maps(dataset: Dataset) -> dict[str, list[str]]:
    path = get_data_directory() / dataset.label_maps_path
    with report_format_errors("the format of TripPy's label maps", path):
        return load_json(path)["label_maps"] if path.is_file() else {}
