"""The base of every viewset. Views only translate: services decide."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.urls import URLPattern, URLResolver
from rest_framework import routers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from applications import access
from applications.access import Permission
from applications.actors import Actor
from applications.models import Application
from envvars.web.api.pagination import Pages

T = TypeVar("T")
SerializerClass = type[serializers.BaseSerializer[Any]]

# The prefix of an application's routes.
A = "applications/<str:app_id>"
_CHEAP_BODY_BYTES = 16 * 1024


class ViewSet(viewsets.GenericViewSet[Any]):
    lookup_value_converter = "str"
    _authorized = False

    @property
    def actor(self) -> Actor:
        assert isinstance(self.request.auth, Actor)
        return self.request.auth

    def application(self, permission: Permission = Permission.VIEW) -> Application:
        self._authorized = True
        return access.authorize(self.actor, self.kwargs["app_id"], permission)

    def body(self, serializer: SerializerClass) -> dict[str, Any]:
        # A service checks rights only after this, so here they come first if it would take long.
        length = self.request.META.get("CONTENT_LENGTH") or "0"
        if int(length) > _CHEAP_BODY_BYTES and "app_id" in self.kwargs and not self._authorized:
            self.application(Permission.WRITE)
        return _validated(serializer, self.request.data)

    def query(self, serializer: SerializerClass) -> dict[str, Any]:
        return _validated(serializer, self.request.query_params.dict())

    def page(self, rows: QuerySet[Any]) -> Response:
        """A page of an ordered queryset, through `serializer_class`."""
        page = self.paginate_queryset(rows)
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    def page_of_sorted(
        self, rows: Sequence[T], position: Callable[[T], str], **extra: Any
    ) -> Response:
        """A page of dataclasses that are in memory, sorted by `position`."""
        assert isinstance(self.paginator, Pages)
        page, link = self.paginator.paginate_sorted(rows, self.request, position)
        return Response({"results": [vars(row) for row in page], "next": link, **extra})


def routes(viewsets_by_prefix: dict[str, type[ViewSet]]) -> list[URLPattern | URLResolver]:
    router = routers.SimpleRouter(use_regex_path=False)
    for prefix, viewset in viewsets_by_prefix.items():
        router.register(prefix, viewset, basename=viewset.__name__.removesuffix("ViewSet").lower())
    return router.urls


def _validated(serializer: SerializerClass, data: Any) -> dict[str, Any]:
    if data is None:
        raise serializers.ValidationError("This must be a JSON object.")
    return dict(_reader(serializer).run_validation(data))  # type: ignore[arg-type]


@cache
def _reader(serializer: SerializerClass) -> serializers.BaseSerializer[Any]:
    """One for all requests: a new one copies every field, and validating keeps no state."""
    return serializer()


class DownloadViewSet(ViewSet):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # The URL chooses the format, so no Accept header is a reason to refuse.
        return super().perform_content_negotiation(request, force=True)
