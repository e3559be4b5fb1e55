"""Runs a command in which `import tensorrt` gives Ingot.

Example:
  python -m ingot.tensorrt polygraphy run model.onnx --trt --onnxrt
  python -m ingot.tensorrt --version 8.6.1 python detect.py
"""

import argparse
import os
from pathlib import Path

from . import __version__

parser = argparse.ArgumentParser(
    prog="python -m ingot.tensorrt", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("--version", default=__version__, help="the version of TensorRT to present (default %(default)s)")
parser.add_argument("command")
parser.add_argument("arguments", nargs=argparse.REMAINDER)
args = parser.parse_args()

folders = [str(Path(__file__).parent.with_name("shim")), *filter(None, [os.environ.get("PYTHONPATH")])]
os.environ.update(PYTHONPATH=os.pathsep.join(folders), INGOT_TENSORRT_VERSION=args.version)
try:
    os.execvp(args.command, [args.command, *args.arguments])
except OSError as error:
    parser.error(f"cannot run {args.command}: {error.strerror}")
