"""Lists are `{"results", "next"}`, paged by `cursor` and `limit`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from rest_framework import exceptions, pagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from applications.errors import Invalid

T = TypeVar("T")


class Pages(pagination.CursorPagination):
    page_size = 100
    max_page_size = 2000
    page_size_query_param = "limit"

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        """In the queryset's own order."""
        self.ordering = tuple(queryset.query.order_by)
        try:
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValidationError, ValueError, OverflowError):
            raise Invalid({"cursor": "use the `next` link of the page before"}) from None

    def paginate_sorted(
        self, rows: Sequence[T], request: Request, position: Callable[[T], str]
    ) -> tuple[Sequence[T], str | None]:
        """A page of rows that are in memory, sorted by `position`, and the link to the next."""
        after, size = request.query_params.get("cursor", ""), self.get_page_size(request) or 0
        rest = [row for row in rows if position(row) > after]
        if len(rest) <= size:
            return rest, None
        url = request.build_absolute_uri()
        return rest[:size], replace_query_param(url, "cursor", position(rest[size - 1]))

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": {"type": "string", "nullable": True}},
        }


class LongPages(Pages):
    page_size = 500
