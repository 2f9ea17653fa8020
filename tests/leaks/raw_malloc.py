import ctypes

libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p


def step():
    return libc.strdup(b"x" * 100)


def innocent():
    libc.free(ctypes.c_void_p(step()))
