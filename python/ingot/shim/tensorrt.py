"""Makes `import tensorrt` give Ingot. `python -m ingot.tensorrt` puts this folder on the path of its command."""

import os

import ingot.tensorrt

ingot.tensorrt.install(os.environ.get("INGOT_TENSORRT_VERSION", ingot.tensorrt.__version__))
