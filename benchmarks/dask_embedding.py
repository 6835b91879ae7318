"""Embedding on two Dask workers against one, in wall time. It needs two idle cores.

    python benchmarks/dask_embedding.py FOLDER [--images 96]

FOLDER has a subfolder of JPEGs for each class. Each worker is a process with one thread. The model
is loaded on both before the clock starts, and each pass has an empty cache of its own.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import Client
from embedding_cost import some_images

from featrace.data.cluster import Cluster
from featrace.modalities.images.encoding import remote
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.modalities.images.encoding.remote import Workers
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone
from featrace.models.cache import Cache


def load(backbone, device: str, precision: str) -> None:
    remote._encoder(backbone, device, precision)(
        np.zeros((1, backbone.size, backbone.size, 3), np.uint8)
    )


def tasks_done(dask_worker) -> int:
    return dask_worker.state.executed_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=96)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    options = parser.parse_args()
    images, backbone = some_images(options.folder, options.images), find_backbone(options.backbone)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:

        def embed(count: int) -> tuple[np.ndarray, float]:
            with tempfile.TemporaryDirectory() as scratch:
                workers = Workers(Cluster(client), backbone, "cpu")
                embedder = Embedder(backbone, "cpu", Cache(Path(scratch, "cache")), workers)
                start = time.perf_counter()
                return embedder.represent(images.reader, count).matrix, time.perf_counter() - start

        loaded = backbone, "cpu", Workers(Cluster(client), backbone, "cpu").precision
        client.gather(
            [client.submit(load, *loaded, workers=[w], pure=False) for w in client.nthreads()]
        )
        before = sorted(client.run(tasks_done).items())
        both, fast = embed(len(images))
        shares = [client.run(tasks_done)[address] - count for address, count in before]
        client.cluster.scale(1)
        while len(client.nthreads()) > 1:
            time.sleep(0.1)
        one, slow = embed(len(images))
    print(f"{len(images)} images: {slow:.1f} s on one worker and {fast:.1f} s on two")
    print(f"Tasks that each of the two ran: {shares}")
    print(f"{slow / fast:.2f} times as fast. Largest difference: {np.abs(one - both).max():.1g}")


if __name__ == "__main__":
    main()
