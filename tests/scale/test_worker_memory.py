import os
import platform
import subprocess
import sys

import dask.config
import distributed  # noqa: F401  It registers its defaults.
import pytest

# The fourth field of glibc's `mallinfo` counts the blocks that are mapped on their own.
BLOCKS_MAPPED_FOR_A_TENSOR = """
import ctypes
from featrace.data.cluster import reuse_freed_memory

class Info(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_int * 10)]

info = ctypes.CDLL(None).mallinfo
info.restype = Info
reuse_freed_memory()
before = info().counts[3]
tensor = bytearray(2**24)
print(info().counts[3] - before)
"""
DASKS_DEFAULT = dask.config.get("distributed.nanny.pre-spawn-environ")["MALLOC_TRIM_THRESHOLD_"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize(("threshold", "mapped"), [(DASKS_DEFAULT, 0), (4096, 1)])
def test_a_worker_reuses_memory_unless_the_user_chose_otherwise(threshold, mapped):
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": str(threshold)}
    command = sys.executable, "-c", BLOCKS_MAPPED_FOR_A_TENSOR
    assert int(subprocess.check_output(command, env=environment)) == mapped
