"""The guard as an AgentDojo pipeline element, and the benchmark behind `menshen agentdojo`."""

from menshen.errors import needs_extra

with needs_extra("agentdojo"):
    from menshen.integrations.agentdojo.elements import DropRefusedCalls, GuardedToolsExecutor

__all__ = ["DropRefusedCalls", "GuardedToolsExecutor"]
