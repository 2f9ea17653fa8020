"""Git repositories made to order, and a small shop whose history they tell."""

import subprocess
import textwrap

SCENARIO = """
    import shop

    def step():
        shop.serve()
"""
CLEAN = """
    class Cart:
        def __init__(self):
            self.items = bytearray(400)

    def serve():
        cart = Cart()
        return len(cart.items)
"""
LEAKING = """
    open_carts = []

    class Cart:
        def __init__(self):
            self.items = bytearray(400)

    def serve():
        cart = Cart()
        open_carts.append(cart)
        return len(cart.items)
"""


def git(repo, *arguments, **options):
    command = ["git", "-C", repo, "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


def make_history(repo, commits):
    """Each commit is (message, {path: text or None}), and may end with the indices of its parents.

    Gives their hashes. The last is checked out as main.
    """
    repo.mkdir(parents=True, exist_ok=True)
    git(repo, "init", "--quiet", "--initial-branch=main")
    stream = []
    for index, (message, files, *parents) in enumerate(commits):
        stream += [f"commit refs/heads/main\nmark :{index + 1}"]
        stream += [f"committer Test <test@localhost> {1_700_000_000 + index * 40_000} +0000", data(message)]
        stream += [f"{'merge' if place else 'from'} :{each + 1}" for place, each in enumerate(parents)]
        for path, text in files.items():
            stream += [f"D {path}"] if text is None else [f"M 644 inline {path}", data(text)]
    stream += [f"get-mark :{index + 1}" for index in range(len(commits))]
    hashes = git(repo, "fast-import", "--quiet", input="\n".join(stream) + "\n").split()
    git(repo, "reset", "--quiet", "--hard")
    return hashes


def data(text):
    text = textwrap.dedent(text).lstrip("\n")
    return f"data {len(text.encode())}\n{text}"


def state_of(repo):
    """Every file of the working tree and of .git."""
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in repo.rglob("*") if path.is_file()}
