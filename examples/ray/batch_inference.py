"""Spreads batch inference over Ray actors.

    python examples/ray/batch_inference.py model.engine inputs.npy outputs.npy --actors 4

An engine pickles, so Ray ships it to each machine of the cluster ($RAY_ADDRESS; without it, this one). On a machine
that its plan does not fit, it is planned again.
"""

import argparse
from typing import Any

import ingot
import numpy as np
import ray
from numpy.typing import NDArray


class Worker:
    def __init__(self, engine: ingot.Engine, threads: int) -> None:
        self.context = ingot.Context(engine, threads=threads)

    def run(self, batch: NDArray[Any]) -> NDArray[Any]:
        return next(iter(self.context.run(batch).values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engine", help="with one input; its first output is kept")
    parser.add_argument("inputs")
    parser.add_argument("outputs")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each actor")
    args = parser.parse_args()

    engine = ingot.load(args.engine)
    inputs = np.load(args.inputs, mmap_mode="r")
    batch = next(iter(engine.inputs.values())).range.opt[0]

    ray.init()
    gpus = min(ray.cluster_resources().get("GPU", 0) / args.actors, 1)
    actor = ray.remote(num_cpus=args.threads, num_gpus=gpus)(Worker)
    shared = ray.put(engine)
    pool = ray.util.ActorPool([actor.remote(shared, args.threads) for _ in range(args.actors)])
    starts = range(0, len(inputs), batch)
    results = pool.map(lambda worker, start: worker.run.remote(np.array(inputs[start : start + batch])), list(starts))
    np.save(args.outputs, np.concatenate(list(results)))


if __name__ == "__main__":
    main()
