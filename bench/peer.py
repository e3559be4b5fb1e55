"""Times one GPU peer on one workload, at its best, and prints the result as JSON.

    python bench/peer.py resnet50 32 --peer fused

Each peer runs FP16, channels-last, with batch norms folded, replayed as one CUDA graph, from the model's declared
inputs to FP32 outputs, all resident on the device. A time is the median over back-to-back replays, between CUDA events.

    cudnn     PyTorch on cuDNN and cuBLAS, with cudnn.benchmark on
    compile   torch.compile, max-autotune, weights frozen (minutes for each case)
    fused     ResNet-50 only: cuDNN's convolution + bias + residual + ReLU calls, wired by hand
"""

import argparse
import fcntl
import json
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.utils._pytree import tree_map
from workloads import WORKLOADS


def fold_batch_norms(model: nn.Module) -> nn.Module:
    for parent in list(model.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
    return model


def fused_resnet(net: nn.Module) -> Callable[[Tensor], Tensor]:
    blocks = [*net.layer1, *net.layer2, *net.layer3, *net.layer4]
    for block in blocks:
        if block.downsample:
            block.conv3.bias.data += block.downsample[0].bias.data
            block.downsample[0].bias = None

    def conv_relu(conv: nn.Conv2d, x: Tensor) -> Tensor:
        return torch.cudnn_convolution_relu(x, conv.weight, conv.bias, conv.stride, conv.padding, conv.dilation, 1)

    def forward(x: Tensor) -> Tensor:
        x = net.maxpool(conv_relu(net.conv1, x))
        for block in blocks:
            skip, last = block.downsample(x) if block.downsample else x, block.conv3
            x = conv_relu(block.conv2, conv_relu(block.conv1, x))
            x = torch.cudnn_convolution_add_relu(
                x, last.weight, skip, 1, last.bias, last.stride, last.padding, last.dilation, 1
            )
        return net.fc(x.mean((2, 3)))

    return forward


def load_libraries() -> None:
    """cuDNN and cuBLAS take seconds to start, which others should not spend waiting for the lock."""
    x = torch.zeros(1, 8, 8, 8, dtype=torch.half, device="cuda").to(memory_format=torch.channels_last)
    nn.functional.linear(nn.functional.conv2d(x, x).reshape(1, 1).expand(8, 8), x[0, 0], x[0, 0, 0])
    torch.cuda.synchronize()


def capture(run: Callable[[], object]) -> torch.cuda.CUDAGraph:
    for _ in range(3):
        run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph


def median_ms(graph: torch.cuda.CUDAGraph) -> float:
    samples = []
    for _ in range(25):
        start, end = torch.cuda.Event(True), torch.cuda.Event(True)
        start.record()
        for _ in range(10):
            graph.replay()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / 10)
    return statistics.median(samples[5:])


@contextmanager
def holding(lock: Path | None) -> Iterator[None]:
    if lock is None:
        yield
        return
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def measure(name: str, batch: int, peer: str, lock: Path | None) -> float:
    torch.set_num_threads(2)
    torch.backends.cudnn.benchmark = True
    workload = WORKLOADS[name]
    model = fold_batch_norms(workload.model()).cuda().half().to(memory_format=torch.channels_last)
    inputs = [x.cuda() for x in workload.inputs(batch).values()]
    network = fused_resnet(model) if peer == "fused" else model

    def forward(*given: Tensor) -> object:
        xs = [x.to(torch.half, memory_format=torch.channels_last) if x.is_floating_point() else x for x in given]
        return tree_map(lambda y: y.to(torch.float, memory_format=torch.contiguous_format), network(*xs))

    run = forward
    if peer == "compile":
        from torch._inductor import config

        config.freezing = True
        run = torch.compile(forward, mode="max-autotune-no-cudagraphs")
    load_libraries()
    with torch.no_grad(), holding(lock):  # cuDNN times its algorithms during the first call.
        return median_ms(capture(lambda: run(*inputs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("batch", type=int)
    parser.add_argument("--peer", choices=["cudnn", "compile", "fused"], default="cudnn")
    parser.add_argument("--lock", type=Path, help="hold this file's lock while on the GPU")
    args = parser.parse_args()
    if args.peer == "fused" and args.workload != "resnet50":
        parser.error("the fused peer is written for resnet50 alone")
    print(json.dumps({"median_ms": measure(args.workload, args.batch, args.peer, args.lock)}))


if __name__ == "__main__":
    main()
