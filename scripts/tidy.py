"""Runs clang-tidy on everything that a build compiles.

    python scripts/tidy.py BUILD_FOLDER [FOLDER ...]

Nearly all of clang-tidy's time goes into library headers, so a folder's sources are read as one unit.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "src/targets/cuda/kernels"
OWN_FILES = f"^{re.escape(str(ROOT))}/(compat|examples|include|python|src|tests|tools)/|/tidy/kernels/"
# What generated text declares before it includes a kernel's header.
KERNEL_PRELUDE = """
#include "device.cuh"
using Index = i32;
using Offset = i64;
constexpr bool kFastMath = true;
struct Args { TensorMap maps[4]; void* pointers[8]; i64 extents[8]; };
"""


@dataclass
class Unit:
    home: Path
    sources: list[Path]
    flags: tuple[str, ...]


def parsing_flags(command: str) -> tuple[str, ...]:
    """The flags that change what the source means. The rest are g++'s own business."""
    words = shlex.split(command)
    kept = []
    for previous, word in zip(["", *words], words, strict=False):
        if word.startswith(("-D", "-I", "-m", "-std=", "-isystem", "-include")) or previous in ("-isystem", "-include"):
            kept.append(word)
    return tuple(kept)


def sources_of(file: Path) -> list[Path]:
    if file.parent.name == "Unity":
        return [Path(path) for path in re.findall(r'#include "(.+)"', file.read_text())]
    return [file]


def list_units(build: Path) -> list[Unit]:
    commands = {}  # A source that is compiled for several instruction sets is read once.
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in sources_of(Path(entry["file"])):
            if re.match(OWN_FILES, str(source)):
                commands[source] = entry["command"]
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for source, command in commands.items():
        alone = source.suffix == ".c" or "int main(" in source.read_text()
        groups[source if alone else source.parent, parsing_flags(command)].append(source)
    units = [Unit(home, sorted(sources), flags) for (home, flags), sources in groups.items()]
    return sorted(units, key=lambda unit: -sum(source.stat().st_size for source in unit.sources))


def kernel_unit(folder: Path) -> Unit:
    """The GPU kernels, copied beside the host's form of the device headers, as the emulator has them."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(KERNELS, folder)
    shutil.copytree(ROOT / "tests/emulation/headers", folder, dirs_exist_ok=True)
    (folder / "prelude.h").write_text(KERNEL_PRELUDE)
    flags = ("-std=c++17", "-DINGOT_ARCHITECTURE=90", "-include", str(folder / "prelude.h"))
    return Unit(KERNELS, sorted(folder.glob("*.cuh")), flags)


def check(unit: Unit, scratch: Path) -> bool:
    main = unit.sources[0]
    if len(unit.sources) > 1:
        main = scratch
        main.write_text("".join(f'#include "{source}"\n' for source in unit.sources))
    command = ["clang-tidy-14", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"--header-filter={OWN_FILES}"]
    command += [str(main), "--", *unit.flags, "-w"]  # g++ has already given its warnings.
    began = time.monotonic()
    result = subprocess.run(command, capture_output=True, text=True)
    print(f"clang-tidy {unit.home.relative_to(ROOT)}: {time.monotonic() - began:.0f} s", flush=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    folders = [Path(folder).resolve() for folder in sys.argv[2:]] or [ROOT]
    scratch = build / "tidy"
    units = [*list_units(build), kernel_unit(scratch / "kernels")]
    units = [unit for unit in units if any(unit.home.is_relative_to(folder) for folder in folders)]
    if not units:
        sys.exit(f"error: {build} compiles nothing under {', '.join(map(str, folders))}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, units, (scratch / f"unit{index}.cpp" for index in range(len(units)))))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
