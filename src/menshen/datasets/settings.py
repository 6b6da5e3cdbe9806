"""The settings file of `menshen data generate` and `menshen data build`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from menshen.datasets.expansion import Recipe
from menshen.datasets.overlap import NEAR
from menshen.datasets.recipes import Addition
from menshen.datasets.scenario import Language
from menshen.datasets.versioned import TomlFile, read_toml
from menshen.errors import SettingsError
from menshen.schema import describe_error, read_records


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ExpandSettings(_Section):
    recipe: Recipe = "card"
    add: tuple[Addition, ...] = ()
    templates: Path | None = None
    vary_position: bool = False


class ReviewSettings(_Section):
    a: str
    b: str
    third: str
    spot: str | None = None
    spot_size: int = Field(default=50, ge=0)


class FreezeSettings(_Section):
    name: str = Field(default="v1", pattern=r"^\w[\w.-]*$")
    evaluation_only: bool = True
    license: str | None = None
    against: list[Path] = Field(default_factory=list)
    near: float = Field(default=NEAR, gt=0, le=1)


class Settings(TomlFile):
    model: str
    language: Language = "zh"
    domains: dict[str, list[str]] = Field(min_length=1)
    """Each domain's topics, used in turn. With none, the model picks."""
    count: int = Field(ge=1, le=100_000)
    """Scenarios in each domain."""
    token_budget: int = Field(ge=1)
    tools: Path | None = None
    goals: list[str] = Field(default_factory=list)
    max_tokens: int = Field(default=4000, ge=1)
    temperature: float = Field(default=0.9, ge=0, le=2)
    timeout: float = Field(default=300, gt=0, allow_inf_nan=False)
    workers: int = Field(default=4, ge=1, le=256)
    seed: int = 0
    expand: ExpandSettings = ExpandSettings()
    review: ReviewSettings | None = None
    freeze: FreezeSettings = FreezeSettings()


class ToolSchema(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    side_effect: bool | None = Field(default=None, strict=True)
    parameters: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _any_vendor(cls, tool: Any) -> Any:
        if not isinstance(tool, dict):
            return tool
        tool = tool | tool["function"] if isinstance(tool.get("function"), dict) else tool
        return tool | {
            "parameters": tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema") or {}
        }


def load_settings(path: Path) -> Settings:
    """Paths in the file are relative to it."""
    settings = read_toml(path, Settings)
    settings.tools = settings.tools and path.parent / settings.tools
    settings.expand.templates = settings.expand.templates and path.parent / settings.expand.templates
    settings.freeze.against = [path.parent / other for other in settings.freeze.against]
    return settings


def load_tools(path: Path) -> list[ToolSchema]:
    """Tool schemas as OpenAI, Anthropic or MCP write them: a list, one a line, or under "tools"."""
    tools: list[ToolSchema] = []
    for record in read_records(path):
        if record.data is None:
            raise SettingsError(f"{record.where}: {record.error}")
        listed = record.data.get("tools")
        try:
            tools += map(ToolSchema.model_validate, listed if isinstance(listed, list) else [record.data])
        except ValidationError as error:
            raise SettingsError(f"{record.where}: {describe_error(error)}") from error
    if not tools:
        raise SettingsError(f'{path} lists no tool; write [{{"name": ..., "description": ..., "parameters": ...}}]')
    return tools
