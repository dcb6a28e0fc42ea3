"""NVRTC from NVIDIA's wheels, through ctypes, since one CuPy speaks to only one CUDA."""

import ctypes
import sysconfig
from functools import cache
from pathlib import Path

import pytest


@cache
def _library(cuda):
    for path in Path(sysconfig.get_path("platlib")).glob(f"nvidia/*/lib/libnvrtc.so.{cuda}"):
        ctypes.CDLL(next(path.parent.glob(f"libnvrtc-builtins.so.{cuda}*")))
        return ctypes.CDLL(path)
    pytest.skip(f"needs the NVRTC of CUDA {cuda}, from the nvrtc extra")


def architectures(cuda):
    """From sm_75 to the newest that it knows."""
    count = ctypes.c_int()
    _library(cuda).nvrtcGetNumSupportedArchs(ctypes.byref(count))
    numbers = (ctypes.c_int * count.value)()
    _library(cuda).nvrtcGetSupportedArchs(numbers)
    return sorted(number for number in numbers if number >= 75)


def compile_log(cuda, source, expressions, options):
    nvrtc, program, size = _library(cuda), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    for expression in expressions:
        nvrtc.nvrtcAddNameExpression(program, expression.encode())
    flags = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), flags)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()
    return log.value.decode()
