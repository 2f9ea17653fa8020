"""Templates from paths, and feeders from windows."""

import pytest

from leakbook.analysis.routes.feeders import Tally, Window
from leakbook.analysis.routes.templates import RouteNames


@pytest.mark.parametrize(
    ("source", "path", "template"),
    [
        ('@app.post("/orders/{order_id}/pay")', "/orders/7/pay", "/orders/{order_id}/pay"),
        ('@app.route("/posts/<string:slug>")', "/posts/hello", "/posts/{slug}"),
        ("app.get('/users/:name', show)", "/api/v2/users/alice", "/api/v2/users/{name}"),
        ('path("shop/", include(a))\npath("<int:pk>/pay/", pay)', "/shop/7/pay/", "/shop/{pk}/pay/"),
        ('re_path(r"^files/(?P<name>[^/]+)/raw$", raw)', "/files/notes/raw", "/files/{name}/raw"),
        (r"if (/^\/orders\/(\d+)\/(pay|refund)$/.test(url))", "/orders/7/refund", "/orders/{id}/refund"),
        ("@Controller('cats')\n@Get(':cat/toys')", "/cats/tom/toys", "/cats/{cat}/toys"),
        ('if parts[0] == "orders" and parts[2] == "pay":', "/orders/7/pay", "/orders/{id}/pay"),
        ('get("/users/{name}")\nget("/users/me")', "/users/me", "/users/me"),
        ('get("/users/{name}")\nget("/admin")', "/users/admin", "/users/{name}"),
        ('get("/orders/:id")\napp.use("/orders", r)\nr.get("/stats")', "/orders/stats", "/orders/stats"),
        ('get("/users")\nUSERS = {"alice": 1}\n# try "/users/alice"', "/users/alice", "/users/{id}"),
        ('post("/hooks/x8f3a9c1d77e")', "/hooks/x8f3a9c1d77e", "/hooks/{id}"),
        ('get("/users")', "/users/a@mail.test;key=1/admin", "/users/{id}/{id}"),
        ("", "/", "/"),
    ],
)
def test_only_what_the_routing_code_spells_out_is_shown(source, path, template):
    assert RouteNames([], [source]).template(path) == template


def test_given_templates_come_first_and_the_exact_one_wins():
    names = RouteNames(["/users/{name}", "/users/me", "/files/{name}.pdf"], ['get("/users/alice")'])
    paths = ["/users/me", "/users/alice", "/files/tax.pdf"]
    assert list(map(names.template, paths)) == ["/users/me", "/users/{name}", "/files/{name}.pdf"]


def test_folders_may_be_routes():
    assert RouteNames([], files=["pages/blog/[slug].js"]).template("/blog/hello") == "/blog/{id}"


@pytest.mark.parametrize(
    ("journey", "rounds", "feeders"),
    [
        ({"a": 1, "b": 0}, 8, ["a"]),
        ({"a": 1, "b": 3}, 8, ["b", "a"]),
        ({"a": 1, "b": 0}, 4, []),
        ({"a": 1, "b": -1}, 8, []),
        ({"a": 1, "b": -1, "c": 1}, 8, []),
        ({"a": 1, "b": -1, "c": 5}, 8, ["c"]),
        ({"a": 1, None: 1}, 8, []),
        ({"a": 1, None: -1}, 8, []),
    ],
)
def test_a_route_is_named_only_if_some_of_its_gain_must_have_stayed(journey, rounds, feeders):
    windows = [Window(route, {"length": change}) for route, change in journey.items()] * rounds
    assert [each.route for each in Tally(windows, "length").feeders()] == feeders
