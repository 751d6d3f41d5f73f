"""Home Assistant workflows that survive a reboot."""

__version__ = "0.1.0"
__all__ = ["ActionContext", "NotDone", "action"]

# Not from `typing`: the keeper loads this file, and stays in memory beside the engine.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ripresa.actions import ActionContext, NotDone, action


def __getattr__(name: str) -> object:
    """What Python actions import. Lazily, so that no command pays for it."""
    if name not in __all__:
        raise AttributeError(f"module 'ripresa' has no attribute {name!r}")
    from ripresa import actions

    return getattr(actions, name)
