from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from envvars.key_rotation import app_keys
from envvars.web.api.base import ViewSet, routes
from envvars.web.api.change_sets import ReasonSerializer


class KeyStatusSerializer(serializers.Serializer[Any]):
    key_id = serializers.CharField()
    next_key_id = serializers.CharField(allow_null=True, help_text="Set during a rotation.")
    retired_key_ids = serializers.ListField(child=serializers.CharField())


_step = extend_schema(request=ReasonSerializer)


class KeyViewSet(ViewSet):
    """The key that seals an application's values. For owners."""

    serializer_class = KeyStatusSerializer
    lookup_field = "app_id"

    @action(detail=True, url_path="key")
    def status(self, request: Request, app_id: str) -> Response:
        """The ids of its keys."""
        return Response(vars(app_keys.status(self.actor, app_id)))

    @_step
    @action(detail=True, methods=["post"], url_path="key/rotate")
    def rotate(self, request: Request, app_id: str) -> Response:
        """Make the next key, which `key/reveal/` then gives. Both keys work until `finish`."""
        return Response(vars(app_keys.start(self.actor, app_id, **self.body(ReasonSerializer))))

    @_step
    @action(detail=True, methods=["post"], url_path="key/finish")
    def finish(self, request: Request, app_id: str) -> Response:
        """Retire the old key. A direct watcher that still has it gets no more changes."""
        return Response(vars(app_keys.finish(self.actor, app_id, **self.body(ReasonSerializer))))

    @_step
    @action(detail=True, methods=["post"], url_path="key/cancel")
    def cancel(self, request: Request, app_id: str) -> Response:
        """Discard the next key."""
        return Response(vars(app_keys.cancel(self.actor, app_id, **self.body(ReasonSerializer))))


urlpatterns = routes({"applications": KeyViewSet})
