"""Build a row model for the requested columns and validate one page of results."""

from typing import Generic, TypeVar

from pydantic import create_model
from pydantic.generics import GenericModel

Row = TypeVar("Row")


class Page(GenericModel, Generic[Row]):
    first: Row
    total: int


def step():
    columns = create_model("Columns", name=(str, ...), price=(int, ...))
    page = Page[columns](first={"name": "tea", "price": 3}, total=1)
    assert page.first.price == 3
