import ctypes
import subprocess
import tempfile

SOURCE = b"""
#include <sys/mman.h>
void reserve_scratch(int release) {
    void *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (release) munmap(pages, 8192);
}
"""


def setup():
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-shared", "-fPIC", "-x", "c", "-o", f"{folder}/scratch.so", "-"]
        subprocess.run(command, input=SOURCE, check=True)
        return ctypes.CDLL(f"{folder}/scratch.so")


def step(library):
    library.reserve_scratch(0)


def innocent(library):
    library.reserve_scratch(1)
