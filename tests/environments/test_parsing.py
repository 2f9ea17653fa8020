"""Requirements, and the credentials that they may hold."""

import pytest

from leakbook.case.redaction import redacted, redacted_output
from leakbook.case.requirements import Package, package_of


@pytest.mark.parametrize(
    ("requirement", "package"),
    [
        ("httpx [socks, http2] == 0.27.0", Package("httpx", "[http2,socks]", "0.27.0")),
        ("six==1.16; os_name == 'posix'", Package("six", "", "1.16", '; os_name == "posix"')),
        ("six==1.*", Package("six")),
        ("six>=1", Package("six")),
        ("shop @ https://host.test/shop.whl", Package("shop")),
        ("@acme/shop@1.2.3-rc.1", Package("@acme/shop", version="1.2.3-rc.1")),
        ("@acme/shop", Package("@acme/shop")),
        ("undici@^6.1.0", Package("undici")),
        ("./vendor/shop", None),
        ("https://host.test/shop.tgz", None),
    ],
)
def test_the_package_of_a_requirement(requirement, package):
    assert package_of(requirement) == package


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a @ http://ci:pw@host/a.whl?token=T", "a @ http://***@host/a.whl?***"),
        ("git+https://TOKEN@host/a.git@v1#egg=a", "git+https://***@host/a.git@v1#egg=a"),
        ("https://ci:p@s?s'w@host/a", "https://***@host/a"),
        ("https://ci:p/w@host/a", "https://***@host/a"),
        ("https://git@pw@host/a", "https://***@host/a"),
        (
            "`https://host/a?sig=S` and 'https://host/b?sig=S'",
            "`https://host/a?***` and 'https://host/b?***'",
        ),
        ("git+ssh://git@host/a.git@v1", None),
        ("http://host:4873/@acme/shop", None),
        ("http://127.0.0.1:{port}/users/@me", None),
    ],
)
def test_a_url_loses_its_credentials_and_nothing_else(text, shown):
    assert redacted(text) == redacted(shown or text) == (shown or text)


def test_a_tools_output_loses_the_credentials_that_it_was_given_wherever_they_stand():
    output = "bad login ci/p@ssword, a.whl%3Fsig%3DSIGNATURE, KEYKEYKEY, _authToken=abc, in main"
    command, variables = ["http://ci:p%40ssword@host/a.whl?sig=SIGNATURE&ref=main"], {"API_KEY": "KEYKEYKEY"}
    shown = "bad login ci/***, a.whl%3Fsig%3D***, ***, _authToken=*** in main"
    assert redacted_output(output, command, variables) == shown
