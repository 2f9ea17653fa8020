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


def long_history(count):
    """With an older leak that is fixed, a misleading message, broken commits, and a renamed holder.

    Gives the commits, and the index of the guilty one.
    """
    older = CLEAN.replace(
        "    def serve():", "    log = []\n\n    def serve():\n        log.append('x' * 3000 + str(len(log)))"
    )
    guilty = count * 62 // 100
    module, broken = "shop/__init__.py", "shop/prices.py"
    events = {
        0: ("Open the shop", {module: CLEAN, broken: ""}),
        count * 10 // 100: ("Keep a log", {module: older}),
        count * 45 // 100: ("Start on prices", {broken: "def price(:\n"}),
        count * 52 // 100: ("Finish prices", {broken: "PRICE = 1\n"}),
        count * 56 // 100: ("Drop the log", {module: CLEAN}),
        guilty: ("Tidy up", {module: LEAKING}),
        count * 75 // 100: ("Add a cache, which may leak memory", {"README.md": "cache\n"}),
        count * 85 // 100: ("Choose a better name", {module: LEAKING.replace("open_carts", "baskets")}),
    }
    events = {
        index: (
            message,
            {path: text + "    import shop.prices\n" * (path == module) for path, text in files.items()},
        )
        for index, (message, files) in events.items()
    }
    return [
        events.get(index, (f"Change {index}", {"notes.txt": f"{index}\n"})) for index in range(count)
    ], guilty
