"""Selection of the first available of two graph branches."""

from nodeflow import node


@node(switch=True, keywords=("switch", "coalesce", "fallback", "default", "optional"))
def either[T](first: T | None, otherwise: T) -> T:
    """Outputs `first`, or `otherwise` if `first` depends on a graph parameter that is not set.

    Args:
        first: The preferred input, used whenever it is available.
        otherwise: The fallback input. It is evaluated only if `first` is unavailable.
    """
    return otherwise if first is None else first
