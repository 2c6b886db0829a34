#!/usr/bin/env python3
"""Times Cinetik's readers beside CNTK 2.7's and PyTorch's DataLoader, on files made from Fashion-MNIST.

Each run is a new process, timed from opening the data to the end of one shuffled sweep, with the files in the page
cache. It counts only if it delivered every sample. Debian's package `dataset-fashion-mnist` has the images.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from race import HERE, OURS, PEERS, peers_python

CNTK, TORCH = "cntk 2.7", "torch, 2 workers"
PHOTOS, PHOTO_SIZE = 3000, (500, 375)


def fashion(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784), read("train-labels-idx1-ubyte.gz", 8)


def write_text(path: Path, images: np.ndarray, labels: np.ndarray, spell: Callable[[int], str], copies: int) -> None:
    words, one_hot = np.array([spell(pixel) for pixel in range(256)], object), np.eye(10, dtype=int).astype(str)
    lines = (f"|labels {' '.join(one_hot[y])} |features {' '.join(words[x])}\n" for x, y in zip(images, labels))
    text = "".join(lines).encode()
    with path.open("wb") as file:
        file.writelines([text] * copies)


def write_photos(path: Path, images: np.ndarray, labels: np.ndarray) -> None:
    """Colour JPEGs of ImageNet's usual size, each a mosaic of garments."""
    random, folder = np.random.default_rng(0), path.parent / "photos"
    folder.mkdir(exist_ok=True)
    for i in range(PHOTOS):
        tiles = images[random.integers(len(images), size=48)].reshape(6, 8, 28, 28, 1)
        tinted = (tiles * random.uniform(0.3, 1, (6, 8, 1, 1, 3))).astype(np.uint8)
        mosaic = Image.fromarray(tinted.transpose(0, 2, 1, 3, 4).reshape(168, 224, 3))
        mosaic.resize(PHOTO_SIZE, Image.Resampling.BICUBIC).save(folder / f"{i}.jpg", quality=90)
    path.write_text("".join(f"{folder}/{i}.jpg\t{labels[i]}\n" for i in range(PHOTOS)))


@dataclass
class Workload:
    write: Callable[[Path, np.ndarray, np.ndarray], None]
    samples: int
    is_text: bool = True
    window: int = 128


WORKLOADS = {
    "integers": Workload(lambda *data: write_text(*data, str, 1), 60_000),
    "decimals": Workload(lambda *data: write_text(*data, lambda pixel: f"{pixel / 255:.6g}", 1), 60_000),
    "integers-window": Workload(lambda *data: write_text(*data, str, 1), 60_000, window=2),
    "integers-x10-window": Workload(lambda *data: write_text(*data, str, 10), 600_000, window=2),
    "jpeg": Workload(write_photos, PHOTOS, is_text=False),
}


def torch_python() -> str:
    python = peers_python()
    if subprocess.run([python, "-c", "import PIL"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "-q", "pillow"], check=True)
    return python


def sweep(name: str, python: str, path: Path, workload: Workload) -> dict[str, Any]:
    reader = "text" if workload.is_text else "dataloader" if name == TORCH else "images"
    # A peer must not find this project's `cntk`.
    env = {key: value for key, value in os.environ.items() if name == OURS or key != "PYTHONPATH"}
    command = [python, str(HERE / "read_sweep.py"), reader, str(path), str(workload.window)]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed on {path}:\n{done.stderr}")
    result = json.loads(done.stdout.splitlines()[-1])
    if result["samples"] != workload.samples:
        sys.exit(f"{name} read {result['samples']} of the {workload.samples} samples in {path}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--python", default=sys.executable, help="interpreter with a release build of Cinetik")
    parser.add_argument("--cntk27", help="interpreter with Microsoft's CNTK 2.7; without it, CNTK is left out")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--data", type=Path, default=PEERS.parent / "reader-benchmarks", help="keeps 2 GB of files")
    args = parser.parse_args()
    if unknown := set(args.names) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")

    args.data.mkdir(parents=True, exist_ok=True)
    print("| Workload | Reader | Median s | Best s | Rate at the median | Peak MB | Time over Cinetik's |")
    print("|---|---|---|---|---|---|---|")
    for title in args.names or WORKLOADS:
        workload, path = WORKLOADS[title], args.data.resolve() / f"{title}.txt"
        if not path.exists():
            workload.write(path.with_suffix(".part"), *fashion(args.fashion))
            path.with_suffix(".part").rename(path)
        field = {OURS: args.python} | ({CNTK: args.cntk27} if args.cntk27 else {})
        field |= {} if workload.is_text else {TORCH: torch_python()}
        # The first turn only fills the page cache.
        turns = [{name: sweep(name, field[name], path, workload) for name in field} for _ in range(args.runs + 1)][1:]
        times = {name: [turn[name]["seconds"] for turn in turns] for name in field}
        amount, unit = (path.stat().st_size / 1e6, "MB/s") if workload.is_text else (workload.samples, "images/s")
        for name in field:
            median, peak = statistics.median(times[name]), max(turn[name]["peak_mb"] for turn in turns)
            figures = f"{median:.3f} | {min(times[name]):.3f} | {amount / median:.0f} {unit} | {peak:.0f}"
            print(f"| {title} | {name} | {figures} | {median / statistics.median(times[OURS]):.2f} |", flush=True)


if __name__ == "__main__":
    main()
