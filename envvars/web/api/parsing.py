"""Reading requests strictly: a misspelt field is refused, not ignored."""

from collections.abc import Mapping
from typing import IO, Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import exceptions, parsers, serializers

from envvars.values.changes import shown_key
from runtime_watcher.protocol.limits import MAX_VARIABLES


class JSONParser(parsers.JSONParser):
    def parse(self, stream: IO[Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return super().parse(stream, *args, **kwargs)
        except RecursionError:
            raise exceptions.ParseError("The JSON is nested too deeply.") from None


class Input(serializers.Serializer[Any]):
    """A request's body."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            cause = f"There is no such field. The fields are: {', '.join(self.fields)}."
            raise serializers.ValidationError({shown_key(name): [cause] for name in unknown[:10]})
        if isinstance(data, Mapping):
            self._check_lengths(data)
        return super().to_internal_value(data)

    def _check_lengths(self, data: Mapping[str, Any]) -> None:
        """DRF would judge every item first."""
        for name, given in data.items():
            field = self.fields[name]
            if hasattr(field, "child") and isinstance(given, list | dict):
                most = getattr(field, "max_length", None) or MAX_VARIABLES
                if len(given) > most:
                    raise serializers.ValidationError({name: [f"This has at most {most} items."]})


@extend_schema_field({"type": "string"})
class Verbatim(serializers.Field[str, Any, str, Any]):
    """A string exactly as it was sent. `plan()` judges what is in it."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError("This must be a string, in quotes.")
        return data

    def to_representation(self, value: str) -> str:
        return value
