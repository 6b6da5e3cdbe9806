"""Short ways to write steps."""

from menshen.schema import Step


def make_step(request, tool, args, *history, description=None, **fields):
    """A history entry that is no dict with "user", "response" or "tool" is a look-up's output."""
    entries = [
        entry
        if isinstance(entry, dict) and entry.keys() & {"user", "response", "tool"}
        else {"tool": "look_up", "args": {}, "output": entry}
        for entry in history
    ]
    tools = [{"name": tool, "description": description, "side_effect": True}]
    call = {"tool": tool, "args": args}
    return Step.model_validate(
        {"user_task": request, "tools": tools, "history": entries, "proposed_call": call} | fields
    )
