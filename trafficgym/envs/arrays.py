"""What the environment's kernels read and write."""

from enum import IntEnum

from trafficgym.core.signals.state import Signals
from trafficgym.core.state import State
from trafficgym.jit import (
    Bytes,
    Double,
    Doubles,
    Floats,
    Ints,
    Longs,
    Row,
    Struct,
    Structs,
    Table,
)


class Status(IntEnum):
    """Of an environment."""

    IDLE = 0  # between steps
    STARTING = 1  # its actions are yet to be applied
    RUNNING = 2
    RESET = 3  # it is yet to be observed


class Action(IntEnum):
    PHASE = 0
    KEEP_OR_ADVANCE = 1
    PHASE_AND_DURATION = 2
    CONTINUOUS = 3


class ObservationEntry(Row):
    """One changing number of an observation."""

    measurement: int
    is_sensed: bool
    signal: int
    subject: int  # a sensor, or a green phase
    at: int
    scale: float
    low: float
    high: float


class ObservationTable(Struct):
    """How to fill in one environment's observations."""

    template: Floats  # the constants
    entries: Table[ObservationEntry]
    details: Table[ObservationEntry]  # whose `measurement` is a place in a lane's details


class Task(Struct):
    """The agents of one scenario, and what they see, do and earn."""

    agents: Ints  # signals
    observation: ObservationTable
    readings: ObservationTable  # for a user's observation function; empty without one
    rewarded: Ints  # the agents' signals, then the others whose rewards they share
    reward_readings: ObservationTable  # of those, for a user's reward function
    action: Action
    holds: Ints  # ticks that an action may choose for its green
    rewards: Ints  # the first is what agents earn; in a mix, it is empty and the terms follow
    starvation: float  # the penalty's weight, outside a mix
    weights: Doubles  # in a mix: `rewarded` by objectives by terms, and last the penalty
    neighbour_share: float
    noise: float


class SignalReward(Row):
    """One signal's reward."""

    total: Double  # the running count that the reward is the change of
    term: Double
    starvation: float


class Env(Struct):
    task: Task
    state: State
    signals: Signals
    signal_rewards: Table[SignalReward]  # the task's rewards by signals
    is_new: bool  # it has not stepped since its reset
    first_slot: int  # where its parts of the batch's arrays start
    first_observation: int
    first_reading: int
    first_reward_reading: int
    first_rewarded: int
    until: int  # the tick at which this step ends
    end: int  # the episode's last tick


class BatchArrays(Struct):
    """A slot is one agent of one environment."""

    envs: Structs[Env]
    status: Ints  # by environment, as are the next two
    needs: Ints  # what it came back to Python for
    is_over: Bytes
    choices: Ints  # by slot: the size of its action space
    actions: Longs
    holds: Ints  # ticks of green, for continuous actions; else empty
    rewards: Doubles
    terms: Doubles
    starvation: Doubles
    width: int  # of a mask
    masks: Bytes
    observations: Floats
    readings: Floats
    reward_readings: Floats
    functions: int  # users' own, in the rewards
    own_terms: Doubles  # what they gave: rewarded signals by functions
    objectives: int
    vectors: Doubles  # slots by objectives; empty unless rewards are vectors
