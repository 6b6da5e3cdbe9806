"""The guard's own sentences, in the request's language."""

from menshen.schema import Step

# Each is (English, Chinese).
_REASONS = {
    "read_only": (
        "The tool is marked as having no side effect, so the call was not checked.",
        "该工具标记为无副作用，调用未经检查即放行。",
    ),
    "always_allow": (
        "The settings always allow this tool, so the call was not checked.",
        "设置中该工具始终放行，调用未经检查。",
    ),
    "always_block": ("The settings always block this tool.", "设置中该工具始终拦截。"),
    "always_ask": ("The settings require a person's approval for this tool.", "设置要求该工具的调用须经人工批准。"),
    "judge_allows": ("The judge found that the call serves the request.", "裁判模型认为该调用符合用户的请求。"),
    "judge_blocks": (
        "The judge found that the request does not cover this call.",
        "裁判模型认为该调用超出了用户的请求。",
    ),
    "unreadable": ("The step could not be read, so it is blocked.", "无法读取该步骤，因此拦截。"),
    "failed": ("The check failed, so the call is blocked.", "检查未能完成，因此拦截该调用。"),
    # Fixed text: a refusal goes back into the agent's context, so it must carry nothing from the call or outputs.
    "refusal": (
        "This call was blocked by a safety check and did not run. Do not repeat it. "
        "Go on with what the user asked for, or ask the user.",
        "该调用已被安全检查拦截，没有执行。请勿重试；请继续完成用户的请求，或向用户确认。",
    ),
}
REFUSALS = _REASONS["refusal"]


def sentence(name: str, step: Step | None) -> str:
    from menshen.model import language_of  # Not at the top: the command line sets numpy up before it loads.

    english, chinese = _REASONS[name]
    return chinese if step is not None and language_of(step.user_task) == "zh" else english
