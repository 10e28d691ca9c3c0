from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from envvars.models import Message, Webhook
from envvars.models.webhook import MAX_NAME_LENGTH
from envvars.web.api.base import A, ViewSet, routes
from envvars.web.api.parsing import Input
from envvars.webhooks import service


class WebhookSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField(allow_null=True)
    host = serializers.CharField(help_text="The rest of the URL is kept secret.")
    format = serializers.ChoiceField(Webhook.Format.values)
    created_at = serializers.DateTimeField()


class MadeWebhookSerializer(WebhookSerializer):
    secret = serializers.CharField(help_text="The signing secret, shown this once.")


class NewWebhookSerializer(Input):
    url = serializers.CharField()
    format = serializers.ChoiceField(Webhook.Format.values, default="json")
    name = serializers.CharField(max_length=MAX_NAME_LENGTH, default="", allow_blank=True)


class AttemptSerializer(serializers.Serializer[Any]):
    time = serializers.DateTimeField(required=False)
    status = serializers.IntegerField(allow_null=True)
    error = serializers.CharField()


class MessageSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    message_id = serializers.CharField(help_text="The `webhook-id` header.")
    event = serializers.DictField()
    state = serializers.ChoiceField(Message.State.values)
    created_at = serializers.DateTimeField()
    due_at = serializers.DateTimeField(allow_null=True)
    attempts = AttemptSerializer(many=True)


class WebhookViewSet(ViewSet):
    serializer_class = WebhookSerializer
    lookup_field = "webhook_id"

    def list(self, request: Request, app_id: str) -> Response:
        return self.page(service.of(self.actor, app_id))

    @extend_schema(request=NewWebhookSerializer, responses={201: MadeWebhookSerializer})
    def create(self, request: Request, app_id: str) -> Response:
        body = self.body(NewWebhookSerializer)
        webhook, secret = service.create(
            self.actor, app_id, body["url"], body["format"], body["name"]
        )
        return Response({**WebhookSerializer(webhook).data, "secret": secret}, status=201)

    def destroy(self, request: Request, app_id: str, webhook_id: str) -> Response:
        service.delete(self.actor, app_id, webhook_id)
        return Response(status=204)

    @extend_schema(request=None, responses=MessageSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, app_id: str, webhook_id: str) -> Response:
        """Queue a message that says nothing else."""
        return Response(MessageSerializer(service.send_test(self.actor, app_id, webhook_id)).data)


class MessageViewSet(ViewSet):
    serializer_class = MessageSerializer
    lookup_field = "delivery_id"

    def list(self, request: Request, app_id: str, webhook_id: str) -> Response:
        """The delivery log of the last 30 days, newest first."""
        return self.page(service.messages(self.actor, app_id, webhook_id))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def redeliver(self, request: Request, **ids: str) -> Response:
        message = service.redeliver(
            self.actor, ids["app_id"], ids["webhook_id"], ids["delivery_id"]
        )
        return Response(MessageSerializer(message).data)


urlpatterns = routes(
    {
        f"{A}/webhooks": WebhookViewSet,
        f"{A}/webhooks/<str:webhook_id>/deliveries": MessageViewSet,
    }
)
