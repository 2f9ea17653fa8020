"""Each finding's line, mechanism and remedy come from what happens, and no cause is made up."""

import subprocess

import pytest

from leakbook.runtimes.cpython.symbols import demangled
from support import check, need, write


def result_of(folder, source, steps=600, name="scenario.py"):
    return check(write(folder / name, source), "--steps", steps)


def test_a_mechanism_comes_from_what_is_kept_and_how(tmp_path):
    source = """
        import itertools
        keys, events, cache, things, seen = itertools.count(), {}, [], [], {}
        def page(key):
            if key not in seen: seen[key] = bytes(400)
            return seen[key]
        def step():
            events[next(keys)] = bytes(400)
            cache.append(bytes(400))
            things.append(lambda body=bytes(400): body)
            page(next(keys))
    """
    assert {each["holder"]: each["mechanism"] for each in result_of(tmp_path, source)["findings"]} == {
        "scenario.events": "registry",
        "scenario.cache": "registry",
        "scenario.things": "listener",
        "scenario.seen": "cache",
    }


def test_an_exception_that_a_library_passes_on_cites_the_first_raise(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        DENIED, pool = PermissionError(), ThreadPoolExecutor(1)
        def member():
            raise DENIED
        def step():
            try: pool.submit(member).result()
            except PermissionError: pass
    """
    (finding,) = result_of(tmp_path, source)["findings"]
    assert (finding["stored_at"]["line"], finding["evidence"]) == (4, "proved")


def test_a_callback_on_a_librarys_own_thread_has_a_python_stack(tmp_path):
    library = """
        #include <pthread.h>
        void *PyInterpreterState_Main(void), *PyThreadState_New(void *), *PyObject_CallNoArgs(void *);
        void PyEval_AcquireThread(void *), PyThreadState_Clear(void *), PyThreadState_DeleteCurrent(void);
        static void *work(void *callback) {
            void *state = PyThreadState_New(PyInterpreterState_Main());
            PyEval_AcquireThread(state);
            PyObject_CallNoArgs(callback); /* its result is never released */
            PyThreadState_Clear(state);
            PyThreadState_DeleteCurrent();
            return 0;
        }
        void run(void *callback) { pthread_t t; pthread_create(&t, 0, work, callback); pthread_join(t, 0); }
    """
    build = [need("cc"), "-shared", "-fPIC", "-o", tmp_path / "pool.so", write(tmp_path / "pool.c", library)]
    subprocess.run(build, check=True)
    source = """
        import ctypes
        pool = ctypes.CDLL("./pool.so")
        def label():
            return bytes(500)
        def step(): pool.run(ctypes.py_object(label))
    """
    (finding,) = result_of(tmp_path, source)["findings"]
    assert (finding["mechanism"], finding["called_from"]["line"]) == ("lost reference", 4)
    assert finding["allocated_at"][0]["function"] == "label"


def test_a_table_of_the_interpreters_is_not_native_memory(tmp_path):
    source = """
        import ctypes
        api = ctypes.pythonapi
        api.PyMem_Realloc.restype, block, size = ctypes.c_void_p, None, 0
        def step():
            global block, size
            block = api.PyMem_Realloc(ctypes.c_void_p(block), size := size + 500)
    """
    result = result_of(tmp_path, source)
    assert (result["verdict"], result["findings"]) == ("leak", [])
    assert result["unexplained_bytes_per_step"] == pytest.approx(500, rel=0.2)


def test_an_extension_that_leaks_from_pythons_allocator_is_native_memory(tmp_path):
    source = "import ctypes\ndef step(): ctypes.pythonapi.PyMem_Malloc(500)"
    (finding,) = result_of(tmp_path, source)["findings"]
    assert (finding["mechanism"], finding["called_from"]["line"]) == ("native memory", 2)


def test_webassembly_memory_is_no_buffer_to_trim(tmp_path):
    need("node")
    source = """
        const memory = new WebAssembly.Memory({ initial: 1 });
        export function step() { memory.grow(1); new Uint8Array(memory.buffer).fill(1, -65536); }
    """
    (finding,) = result_of(tmp_path, source, 300, "scenario.mjs")["findings"]
    assert finding["mechanism"] == "WebAssembly memory"


def test_sockets_that_pile_up_are_what_a_holder_is_said_to_keep(tmp_path):
    source = """
        import socket
        class Client:
            def __init__(self): self.line, self.buffer = socket.socket(), bytes(5000)
        clients = []
        def step(): clients.append(Client())
    """
    (finding,) = result_of(tmp_path, source, 200)["findings"]
    assert (finding["holder"], finding["kept"], finding["evidence"]) == (
        "scenario.clients",
        "socket",
        "proved",
    )


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN4core7Channel6CreateEv.cold", "core::Channel::Create() (.cold)"),
        ("_RNvCs15kBYyAo9fc_4shop4cart", "shop::cart"),
        ("alloc::raw_vec::RawVec$LT$T$C$A$GT$::grow::h0123456789abcdef", "alloc::raw_vec::RawVec<T,A>::grow"),
        ("_Realloc", "_Realloc"),
        ("strdup", "strdup"),
    ],
)
def test_native_names_are_demangled(symbol, name):
    assert demangled(symbol) == name
