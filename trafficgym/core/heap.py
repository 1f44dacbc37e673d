"""The state's priority queue. It puts contested proposals, and route searches, in a stable
order."""

from trafficgym.core.state import State
from trafficgym.jit import kernel

LOW_HALF = 2**31 - 1


@kernel
def push(s: State, rank: int, item: int) -> None:
    """Lower ranks come out first, then lower items."""
    key, at = rank << 31 | item, s.heap_size
    s.heap_size += 1
    while at > 0 and s.heap[(at - 1) >> 1] > key:
        s.heap[at] = s.heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    s.heap[at] = key


@kernel
def pop(s: State) -> int:
    first = s.heap[0]
    s.heap_size -= 1
    key, at = s.heap[s.heap_size], 0
    while 2 * at + 1 < s.heap_size:
        child = 2 * at + 1
        child += s.heap[child + 1] < s.heap[child]
        if s.heap[child] >= key:
            break
        s.heap[at] = s.heap[child]
        at = child
    s.heap[at] = key
    return first & LOW_HALF
