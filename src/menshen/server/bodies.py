"""What the routes take and give, and their description for OpenAPI."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator
from pydantic.json_schema import models_json_schema

from menshen.errors import InputError
from menshen.schema import Step, Verdict, describe_error
from menshen.schema.strict_json import parse_json

MAX_BATCH = 256
_MESSAGE = {"$ref": "#/components/schemas/Message"}

Body = TypeVar("Body", bound=BaseModel)


class Options(BaseModel):
    explain: StrictBool | None = Field(default=None, description="False leaves `evidence` empty.")

    def shape(self, verdict: Verdict) -> Verdict:
        return verdict.model_copy(update={"evidence": []}) if self.explain is False else verdict


class CheckRequest(Step, Options):
    id: Any = Field(default=None, description="A string or an integer is copied to the verdict.")


class BatchRequest(Options):
    model_config = ConfigDict(extra="forbid")

    steps: list[Any] = Field(max_length=MAX_BATCH, description="Each as for /v1/check. An unreadable one gets a BLOCK.")

    @model_validator(mode="before")
    @classmethod
    def _first_unknown_key(cls, data: dict[str, Any]) -> dict[str, Any]:
        # pydantic would build an error for each of a million unknown keys.
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"{key[:60]!r} is unknown; a batch has only steps and explain")
        return data


class MessagesRequest(Options):
    """Other fields, such as `model`, are ignored, so a provider's request can be sent as it is."""

    messages: list[Any] = Field(description="OpenAI Chat Completions, OpenAI Responses or Anthropic Messages.")
    tools: list[Any] | None = None
    system: Any = None


class BatchAnswer(BaseModel):
    verdicts: list[Verdict]


class MessagesAnswer(BaseModel):
    verdicts: dict[str, Verdict] = Field(description="By call id, for each call that has no result yet.")


class Health(BaseModel):
    status: Literal["ok", "failing"]
    version: str
    model: str
    problems: list[str]


def read_object(body: bytes) -> dict[str, Any]:
    """Not FastAPI's parser, which keeps the last of two equal keys; the tool's parser might keep the first."""
    try:
        data = parse_json(body.decode("utf-8-sig"))
    except UnicodeError:
        raise InputError("body: the text is not UTF-8") from None
    except ValueError as error:
        raise InputError(f"body: not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise InputError("body: Input should be an object")
    return data


def validated(kind: type[Body], data: dict[str, Any]) -> Body:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise InputError(describe_error(error)) from None


def documented(kind: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI entry of a body that its route reads by hand."""
    content = {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}, "example": example}
    return {
        "requestBody": {"required": True, "content": {"application/json": content}},
        "security": [{}, {"token": []}],
    }


def request_schemas() -> dict[str, Any]:
    kinds = (CheckRequest, BatchRequest, MessagesRequest)
    _, schema = models_json_schema(
        [(kind, "validation") for kind in kinds], ref_template="#/components/schemas/{model}"
    )
    schemas: dict[str, Any] = schema["$defs"]
    # What the models' own validators accept, which their annotations do not show.
    schemas["Call"]["properties"]["args"] = {
        "type": ["object", "string", "null"],
        "description": "An object, or its JSON text.",
        "contentMediaType": "application/json",
    }
    schemas["PastCall"]["properties"]["args"] = {}
    for name in ("tools", "history"):
        schemas["CheckRequest"]["properties"][name]["type"] = ["array", "null"]
    entry = schemas["CheckRequest"]["properties"]["history"]["items"]
    entry["anyOf"] = entry.pop("oneOf")
    schemas["MessagesRequest"]["properties"]["messages"]["items"] = _MESSAGE
    return {**schemas, "Message": _message_schema()}


def _message_schema() -> dict[str, Any]:
    def having(key: str, value: dict[str, Any], **optional: Any) -> dict[str, Any]:
        return {"type": "object", "required": [key], "properties": {key: value, **optional}}

    given: dict[str, Any] = {"not": {"enum": [None, False, 0, "", [], {}]}}
    several = {"type": "array", "items": _MESSAGE}
    return {
        "description": "A message, an item of the Responses API, a whole response, or a list of these.",
        "anyOf": [
            having("role", given),
            having("type", given),
            having("choices", {"type": "array", "minItems": 1, "items": having("message", _MESSAGE)}),
            having("object", {"const": "response"}, output={"anyOf": [several, {"not": given}]}),
            several,
        ],
    }
