"""What the threads of one simulation share."""

from enum import IntEnum

from trafficgym.jit import (
    Group,
    Long,
    Longs,
)


class SharedStage(IntEnum):
    CHECKING_LANES = 0
    CONSIDERING = 1  # whether to ask for a junction
    LOOKING = 2
    ACCELERATING = 3  # leaders' positions and speeds
    MOVING = 4


class ParallelState(Group):
    workers: int  # threads beside the leading one
    counters: Longs  # see `sharing`
    stage: SharedStage  # the one that is being shared, its range, and the number of its first part
    stage_size: int
    stage_first: Long
    part_size: int
