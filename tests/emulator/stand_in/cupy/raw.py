"""Raw kernels, compiled for the host with g++ and emulator.hpp."""

import ctypes
import hashlib
import os
import platform
import signal
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from .arrays import ndarray, operand
from .state import emulation

_EMULATOR = Path(__file__).parents[2]
_FLAGS = (
    *("-std=c++17", "-O2", "-march=native", "-fPIC", "-fvisibility=hidden"),
    # Fortified longjmp refuses to change stacks, and so would a shadow stack.
    *("-fno-strict-aliasing", "-fno-math-errno", "-U_FORTIFY_SOURCE", "-fcf-protection=none"),
    "-ffp-contract=fast",  # as NVRTC does
    *(
        "-fsanitize=undefined,float-cast-overflow,bounds-strict",
        "-fno-sanitize=null,pointer-overflow,object-size,vptr",
    ),
    # Without this one, the sanitizer prints the line of each finding and goes on.
    *([] if os.environ.get("EMULATOR_EXPLAIN") else ["-fsanitize-undefined-trap-on-error"]),
)
_WATCHING = (
    *("-fsanitize=kernel-address", "--param=asan-instrumentation-with-call-threshold=0"),
    *("--param=asan-stack=0", "--param=asan-globals=0"),
)
SECTOR = 32
_ENTRY = """
#define EXPORTED extern "C" __attribute__((visibility("default")))
EXPORTED const char* emulated_signature() { return emulator::signature(KERNEL); }
EXPORTED const char* emulated_launch(void** arguments, unsigned x, unsigned y, int n, int reverse,
                                     int process, int processes) {
  return emulator::launch(KERNEL, arguments, {x, y}, n, reverse, process, processes);
}
"""
_CODES = {"f4": "f", "f8": "d", "i1": "b", "i4": "i", "i8": "q", "u8": "u"}


def _compile(text, path, *options):
    """The file appears whole, since other processes may be making it too."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        source, built = Path(folder, "source"), Path(folder, "built")
        source.write_text(text)
        command = [os.environ.get("CXX", "g++"), *_FLAGS, *options, source, "-o", built]
        result = subprocess.run(command, text=True, capture_output=True)
        if result.returncode:
            raise RuntimeError(f"a kernel does not compile:\n{result.stderr}")
        built.replace(path)


def _digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def _precompiled_header():
    """Parsing the header anew would be nearly half of each kernel's compiling."""
    text = (_EMULATOR / "emulator.hpp").read_text()
    folder = _EMULATOR / "__pycache__" / _digest(text, _FLAGS, platform.node())
    folder.mkdir(parents=True, exist_ok=True)
    if not (compiled := folder / "emulator.hpp.gch").exists():
        # A kernel that is compiled with other flags reads the plain text instead.
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as copy:
            copy.write(text)
        Path(copy.name).replace(compiled.with_suffix(""))
        _compile(text, compiled, "-xc++-header")
    return compiled.with_suffix("")


@cache
def _library(prefix, code, expression, is_watched):
    header, text = _precompiled_header(), prefix + code + _ENTRY.replace("KERNEL", expression)
    if is_watched:
        text += (_EMULATOR / "sectors.hpp").read_text()
    if not (path := header.with_name(f"{_digest(text)}.so")).exists():
        _compile(text, path, "-shared", *_WATCHING * is_watched, "-include", header, "-xc++")
    library = ctypes.CDLL(path)
    library.emulated_signature.restype = library.emulated_launch.restype = ctypes.c_char_p
    return library


def _passed(argument):
    """Its type code and bytes, as CuPy passes them: a Python number takes 64 bits."""
    if isinstance(argument, ndarray):
        host = operand(argument)
        if not host.flags.c_contiguous:
            raise TypeError("a kernel would read a strided view as if it were contiguous")
        return _CODES.get(host.dtype.str[1:], "?").upper(), np.array(host.ctypes.data, np.uintp)
    value = np.array(operand(argument))
    return _CODES.get(value.dtype.str[1:], "?"), value


class RawKernel:
    def __init__(self, code, expression):
        self._name, self._code = expression, code

    def __call__(self, grid, block, args):
        x, y = (*grid, 1)[:2]
        (threads,) = block
        fits = len(grid) <= 2 and 0 < x < 2**31 and 0 < y < 2**16
        if not (fits and threads in range(32, 1025, 32)):
            raise RuntimeError(f"CUDA_ERROR_INVALID_VALUE: grid {grid}, block {block}")
        codes, values = zip(*map(_passed, args), strict=True)
        # Only the tensor cores' code differs between architectures.
        is_specific = "EMULATED_ARCH" in self._code
        prefix = f"#define EMULATED_ARCH {emulation.architecture}\n" * is_specific
        library = _library(prefix, self._code, self._name, emulation.counts_sectors)
        wanted = library.emulated_signature().decode()
        if "".join(codes) != wanted:
            raise TypeError(f"{self._name} takes {wanted}, but was passed {''.join(codes)}")
        emulation.counts["launches"] += 1
        if {self._name, self._name.partition("<")[0]} & set(emulation.broken):
            return
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        run = partial(library.emulated_launch, pointers, x, y, threads, emulation.reverse)
        touched = _watch(library, args) if emulation.counts_sectors else []
        fault = run(0, 1) if emulation.processes == 1 else _side_by_side(run, emulation.processes)
        emulation.counts["kernel bytes"] += SECTOR * sum(map(np.count_nonzero, touched[1:]))
        if fault:
            raise RuntimeError(f"{self._name}: {fault.decode()}")
        for argument in args:
            if isinstance(argument, ndarray):
                argument.check_margin()


def _watch(library, args):
    """Return the list that the library reads, and then a flag for each sector of each array."""
    arrays = [argument.host for argument in args if isinstance(argument, ndarray)]
    flags = [np.zeros(array.nbytes // SECTOR + 1, np.uint8) for array in arrays]
    pairs = zip(arrays, flags, strict=True)
    listed = np.array([(a.ctypes.data, a.nbytes, own.ctypes.data) for a, own in pairs], np.uintp)
    library.watch(ctypes.c_void_p(listed.ctypes.data), len(listed))
    return [listed, *flags]


def _side_by_side(run, count):
    """Blocks that really overlap in time, in processes that share the device's memory."""
    children = []
    for process in range(count):
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)  # in case they wait for each other for ever
            os._exit(bool(run(process, count)))
        children.append(child)
    statuses = [os.waitpid(child, 0)[1] for child in children]
    return b"a fault or a deadlock in blocks that ran side by side" if any(statuses) else None


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=None):
        self._code, self._expressions = code, name_expressions

    def get_function(self, name):
        if name not in self._expressions:
            raise RuntimeError("CUDA_ERROR_NOT_FOUND: named symbol not found")
        return RawKernel(self._code, name)
