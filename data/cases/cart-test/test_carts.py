import pytest
from carts import Cart, catalogue


@pytest.fixture
def cart():
    cart = Cart(catalogue)
    yield cart
    cart.close()


def test_total(cart):
    cart.add("tea")
    assert cart.total == 3
