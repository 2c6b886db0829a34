"""`read_sweep.py READER FILE WINDOW`: one timed sweep for readers.py. It runs on CNTK 2.7's Python 3.6 too."""

import json
import random
import sys
import time
from typing import Any, Callable, Iterator, Tuple  # noqa: UP035

SIDE, SIDE_RATIOS = 224, (0.6, 1.0)
Sweep = Callable[[], Iterator[int]]


def sizes(source: Any, size: int) -> Iterator[int]:
    for minibatch in iter(lambda: source.next_minibatch(size) or None, None):
        yield next(iter(minibatch.values())).num_samples


def text(path: str, window: int) -> Sweep:
    from cntk import io

    streams = io.StreamDefs(features=io.StreamDef("features", 784), labels=io.StreamDef("labels", 10))
    data = io.CTFDeserializer(path, streams)
    return lambda: sizes(io.MinibatchSource(data, max_sweeps=1, randomization_window_in_chunks=window), 128)


def images(path: str, window: int) -> Sweep:
    from cntk import io
    from cntk.io.transforms import crop, scale

    transforms = [crop("randomside", side_ratio=SIDE_RATIOS, jitter_type="uniratio"), scale(SIDE, SIDE, 3)]
    streams = io.StreamDefs(image=io.StreamDef("image", transforms=transforms), label=io.StreamDef("label", 10))
    return lambda: sizes(io.MinibatchSource(io.ImageDeserializer(path, streams), max_sweeps=1), 64)


def dataloader(path: str, window: int) -> Sweep:
    """Pillow crops and resizes in one call, and workers hand over bytes, which is quicker than floats."""
    import numpy as np
    import torch
    from PIL import Image

    class Photos(torch.utils.data.Dataset):
        def __init__(self) -> None:
            with open(path) as lines:
                self.rows = [line.split("\t") for line in lines]

        def __len__(self) -> int:
            return len(self.rows)

        def __getitem__(self, index: int) -> Tuple[Any, int]:  # noqa: UP006
            file, label = self.rows[index]
            image = Image.open(file)
            side = round(min(image.size) * random.uniform(*SIDE_RATIOS))
            left, top = (random.randint(0, length - side) for length in image.size)
            image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box=(left, top, left + side, top + side))
            if random.random() < 0.5:
                image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            return torch.from_numpy(np.array(image)).permute(2, 0, 1), int(label)

    # The workers have the cores; more threads here would only spin against them.
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader
    return lambda: (len(batch.float()) for batch, _ in loader(Photos(), batch_size=64, shuffle=True, num_workers=2))


def peak_megabytes() -> float:
    """Of this process alone, without a DataLoader's workers."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


if __name__ == "__main__":
    reader, file, chunks = sys.argv[1:]
    sweep = {"text": text, "images": images, "dataloader": dataloader}[reader](file, int(chunks))
    start = time.perf_counter()
    samples = sum(sweep())
    print(json.dumps({"seconds": time.perf_counter() - start, "samples": samples, "peak_mb": peak_megabytes()}))
