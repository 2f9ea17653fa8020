"""Which of a server's routes were measured, and what each adds."""

from leakbook.model.results import Result
from leakbook.render.blocks import NOTHING, Block, Group, Paragraph, Table
from leakbook.render.inline import code
from leakbook.render.routes import coverage, is_worth_showing, route_columns, route_rows


def routes_block(result: Result) -> Block:
    if not is_worth_showing(result):
        return NOTHING
    table = Table(route_columns(result), route_rows(result, code), most=len(result.routes))
    return Group(table, *(Paragraph(each.removesuffix(".") + ".") for each in coverage(result, code)))
