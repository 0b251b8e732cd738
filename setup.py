from pathlib import Path

from setuptools import find_packages, setup

# PyPI already has an `adapters` package, so both top-level directories install under ours.
NESTED = ["adapters", "pipelines"]
TRAIN = ["torch>=2.13", "transformers>=5.27", "accelerate>=1.16", "onnx>=1.24", "safetensors>=0.8", "psutil>=7.2"]

setup(
    name="trippy-dst",
    version="0.1.0",
    description="A fast dialogue state tracker: TripPy's triple copy on a streamed encoder",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.14",
    packages=[
        *find_packages(include=["trippy_dst*"]),
        *(f"trippy_dst.{name}" for name in find_packages(include=[f"{top}*" for top in NESTED])),
    ],
    package_dir={"trippy_dst": "trippy_dst", **{f"trippy_dst.{top}": top for top in NESTED}},
    package_data={"": ["py.typed", "**/*.json", "templates/*.html", "*.jsonl", "written/*/*.txt", "bundled/**/*.onnx"]},
    install_requires=[
        "numpy>=2.3.2",
        "onnxruntime>=1.24.1",
        "tokenizers>=0.21,<1",  # transformers, which training needs, does not run on 1.0
        "rapidfuzz>=3.14.1",
        "text2num>=3.1",
        "python-dateutil>=2.9",
        "msgspec>=0.20",
        "jinja2>=3.1",
        "jsonlines>=4.0",
        "platformdirs>=4.0",
        "tqdm>=4.66",
        "rich>=13.0",
        "jinja2>=3.1.6",
        "prompt_toolkit>=3.0.40",
        "httpx2>=2.0",
        "tenacity>=8.3",
        "jsonlines>=4.0",
    ],
    extras_require={
        "train": TRAIN,
        "convlab": ["requests", "boto3", "fuzzywuzzy", "joblib>=1.5"],
        "test": ["pytest>=9.2", "hypothesis>=6.179"],
    },
    entry_points={"console_scripts": ["trippy-dst = trippy_dst.cli:main"]},
)
