"""The keys that say where a server's requests come from."""

import pytest

from leakbook.case.settings import load_case
from leakbook.errors import CaseError
from support import write


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("traffic = 'gone.py'", "There is no file .*gone.py"),
        ("openapi = 'gone.yaml'", "A path on the server starts with /"),
        ("openapi = 'http://shop.invalid/openapi.json'", "only to the server that leakbook starts"),
        ("traffic = 'a.py'\nopenapi = '/o'", "openapi cannot be used with traffic. Keep one"),
        ("traffic = 'a.py'\nheaders = { a = 'b' }", "headers cannot be used with traffic"),
        ("methods = ['POST']", "It goes with openapi"),
        ("openapi = '/o'\nmethods = ['FETCH']", "one or more of GET"),
        ("openapi = '/o'\nmethods = []", "one or more of GET"),
        ("openapi = '/o'\nheaders = { 'a b' = 'c' }", "not valid HTTP"),
        ("traffic = 'a.py'\nroutes = ['GET /a']", "paths with no method"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(tmp_path, keys, cause):
    write(tmp_path / "case.toml", f"[server]\ncommand = 'server'\n{keys}")
    with pytest.raises(CaseError, match=cause):
        load_case(tmp_path)
