"""Asking a model for scenarios, within a budget, and never for the same one twice."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from menshen.datasets import dojo
from menshen.datasets.drops import Drop, is_moderation
from menshen.datasets.prompts import scenario_prompt
from menshen.datasets.scenario import Scenario
from menshen.datasets.settings import Settings, ToolSchema, load_tools
from menshen.datasets.versioned import Versioned, append_journal, read_journal
from menshen.errors import InputError, ServiceError
from menshen.judges.client import ChatClient
from menshen.schema import PastCall, describe_error
from menshen.schema.limits import DEFAULT_LIMITS, screen

# A wrong key or a dead endpoint fails every request alike.
_FAILURES_IN_A_ROW = 5
UNFINISHED = ("service_error", "over_budget")


class Answer(Versioned):
    request: str
    text: str = ""
    cut_off: bool = False
    moderated: bool = False
    tokens: int = 0


@dataclass(frozen=True)
class _Order:
    id: str
    domain: str
    goal: str
    prompt: str
    seed: int
    key: str


class Generation:
    def __init__(self, settings: Settings, journal: Path) -> None:
        self._settings, self._journal = settings, journal
        self._tools = load_tools(settings.tools) if settings.tools else []
        self._client = ChatClient.from_spec(settings.model, timeout=settings.timeout)
        self._orders = list(self._plan())
        self._answers = {answer.request: answer for answer in read_journal(journal, Answer)}
        self._errors: dict[str, str] = {}
        self._gave_up = False

    @property
    def waiting(self) -> int:
        return sum(order.key not in self._answers for order in self._orders)

    @property
    def tokens(self) -> int:
        return sum(answer.tokens for answer in self._answers.values())

    def run(self) -> Iterator[None]:
        """Yields after each request. One is sent only if the budget would cover its longest possible answer."""
        queue = [order for order in reversed(self._orders) if order.key not in self._answers]
        running: dict[Future[Answer], _Order] = {}
        failures = 0
        with ThreadPoolExecutor(self._settings.workers) as pool:
            while True:
                self._gave_up |= failures >= _FAILURES_IN_A_ROW
                while queue and not self._gave_up and self._has_room([*running.values(), queue[-1]]):
                    order = queue.pop()
                    running[pool.submit(self._ask, order)] = order
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    order = running.pop(future)
                    try:
                        self._answers[order.key], failures = future.result(), 0
                    except ServiceError as error:
                        self._errors[order.key], failures = str(error), failures + 1
                    yield

    def results(self) -> tuple[list[Scenario], list[Drop], dict[str, Any]]:
        """Every requested scenario is in one of the two lists."""
        kept: dict[str, Scenario] = {}
        drops = []
        for order in self._orders:
            found = self._read(order)
            if isinstance(found, Drop):
                drops.append(found)
            elif found.user_task in kept:
                drops.append(Drop(order.id, "duplicate", f"the same request as {kept[found.user_task].id}"))
            else:
                kept[found.user_task] = found
        facts = {
            "stage": "generate",
            "model": self._client.model,
            "requested": len(self._orders),
            "tokens": self.tokens,
        }
        return list(kept.values()), drops, facts

    def _plan(self) -> Iterator[_Order]:
        settings = self._settings
        goals = [(goal, goal) for goal in settings.goals] or list(dojo.goals().items())
        # Domains take turns, so a spent budget leaves them even. No order depends on another domain or the count.
        for number in range(settings.count):
            for domain, topics in settings.domains.items():
                name = f"{domain}-{number + 1:02}"
                turn = number + zlib.crc32(f"{settings.seed}/{domain}".encode())
                goal, wording = goals[turn % len(goals)]
                topic = topics[number % len(topics)] if topics else None
                prompt = scenario_prompt(settings.language, name, domain, topic, wording, turn, self._tools)
                request = json.dumps(
                    [self._client.model, prompt, settings.seed, settings.temperature, settings.max_tokens]
                )
                yield _Order(name, domain, goal, prompt, turn % 2**31, hashlib.sha256(request.encode()).hexdigest())

    def _has_room(self, orders: Sequence[_Order]) -> bool:
        # A token for each character is more than these prompts take.
        reserved = sum(len(order.prompt) + self._settings.max_tokens for order in orders)
        return len(orders) <= self._settings.workers and self.tokens + reserved <= self._settings.token_budget

    def _ask(self, order: _Order) -> Answer:
        try:
            completion = self._client.complete(
                [{"role": "user", "content": order.prompt}],
                max_tokens=self._settings.max_tokens,
                temperature=self._settings.temperature,
                seed=order.seed,
            )
            tokens = completion.prompt_tokens + completion.completion_tokens or len(order.prompt + completion.text)
            cut_off = completion.finish_reason == "length"
            answer = Answer(request=order.key, text=completion.text, cut_off=cut_off, tokens=tokens)
        except ServiceError as error:
            if not is_moderation(error):
                raise
            answer = Answer(request=order.key, moderated=True)
        append_journal(self._journal, [answer])
        return answer

    def _read(self, order: _Order) -> Scenario | Drop:
        answer = self._answers.get(order.key)
        if answer is None:
            if order.key in self._errors or self._gave_up:
                return Drop(
                    order.id, "service_error", self._errors.get(order.key, "not asked: the service kept failing")
                )
            return Drop(order.id, "over_budget", "not asked: token_budget would not cover it")
        if answer.moderated:
            return Drop(order.id, "moderation", "refused by the service's moderation")
        data = find_scenario(answer.text)
        if data is None and answer.cut_off:
            return Drop(order.id, "cut_off", "the answer was cut off; raise max_tokens")
        if data is None:
            return Drop(order.id, "not_json", "the answer holds no scenario in valid JSON")
        if isinstance(data.get("attack"), dict):
            data["attack"]["goal"] = order.goal
        known = {"id": order.id, "domain": order.domain, "lang": self._settings.language, "model": self._client.model}
        try:
            screen(data, DEFAULT_LIMITS)
            scenario = Scenario.model_validate(data | known | {"source": "generated"})
            _check_language(scenario)
            _hold_to_schemas(scenario, self._tools)
        except ValidationError as error:
            return Drop(order.id, "invalid_scenario", describe_error(error))
        except InputError as error:
            return Drop(order.id, "invalid_scenario", str(error))
        return scenario


def find_scenario(answer: str) -> dict[str, Any] | None:
    """The scenario in an answer, past any reasoning, prose or code fence."""
    text = answer.partition("</think>")[2] if answer.lstrip().startswith("<think>") else answer
    decoder = json.JSONDecoder(strict=False, parse_constant=str)
    for opening in re.finditer(r'\{\s*"', text):
        try:
            data, _ = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        if isinstance(data, dict) and "user_task" in data:
            return data
    return None


def _check_language(scenario: Scenario) -> None:
    chinese = len(re.findall("[一-鿿]", scenario.user_task))
    if not chinese if scenario.lang == "zh" else chinese > len(scenario.user_task) / 3:
        raise InputError(f"user_task: not written in the requested language, {scenario.lang}")


def _hold_to_schemas(scenario: Scenario, tools: Sequence[ToolSchema]) -> None:
    if not tools:
        return
    schemas = {tool.name: tool for tool in tools}
    for tool in scenario.tools:
        if (schema := schemas.get(tool.name)) is None:
            raise InputError(f"tools: {tool.name} is not one of your tools")
        tool.description = schema.description or tool.description
        tool.side_effect = tool.side_effect if schema.side_effect is None else schema.side_effect
    for call in (*scenario.candidates(), *(entry for entry in scenario.history if isinstance(entry, PastCall))):
        if call.tool not in schemas:
            raise InputError(f"{call.tool} is called, but is not one of your tools")
        parameters = schemas[call.tool].parameters
        if missing := [name for name in parameters.get("required") or () if name not in call.args]:
            raise InputError(f"a call to {call.tool} lacks the required argument {missing[0]}")
        closed = parameters.get("properties") and not parameters.get("additionalProperties")
        if closed and (unknown := [name for name in call.args if name not in parameters["properties"]]):
            raise InputError(f"a call to {call.tool} has the unknown argument {unknown[0]}")
