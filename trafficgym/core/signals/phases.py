"""The rows of actuated phases and of the plans that time them. Times are seconds."""

from enum import IntEnum

from trafficgym.jit import Double, Doubles, Group, Ints, Row, Struct, Table


class Logic(IntEnum):
    """How a plan runs: the first three are programmes."""

    FIXED = 0
    GAPS = 1
    DELAY = 2
    RINGS = 3


class Stage(IntEnum):
    """Of a ring, or of a signal that an agent or a rule runs."""

    GREEN = 0
    YELLOW = 1
    ALL_RED = 2


class GreenPhase(Row):
    """A phase of any kind. A plan knows of its traffic by detectors, and a rule by the sensors of
    the movements that it serves."""

    signal: int
    pattern: int  # where its colours start in `patterns`
    first_served: int
    served: int
    first_detector: int  # in `phase_detectors`
    detectors: int
    is_optional: bool  # rules that take the greens in turn leave it out
    has_recall: bool  # it is called whether or not anyone waits
    has_max_recall: bool  # and extended
    has_pedestrian_recall: bool
    walk: float
    pedestrian_clearance: float


class Detector(Row):
    passage: float
    jam: float
    locks: bool
    least_delay: float  # negative if it does not follow vehicles' delays


class Zone(Row):
    """The part of a detector that lies on one segment."""

    detector: int
    segment: int
    start: float
    end: float
    beyond: float  # m from there to the detector's end


class DetectorState(Row):
    """The first three are ticks."""

    seen: int  # at which it was last occupied
    vacant: int  # and last was not, before that
    served: int  # and last had green
    clearing: float  # then, for the furthest of its delayed vehicles to reach its end at the limit


class VehicleDelay(Row):
    """What a trip has lost on a detector."""

    trip: int
    detector: int
    delay: float


class Plan(Row):
    logic: Logic
    first_phase: int  # in `steps` or `ring_phases`
    phases: int
    first_detector: int
    detectors: int
    first_zone: int  # of those detectors
    zones: int
    offset: Double  # from tick 0
    cycle: Double  # for rings, 0 if they run free

    length: Double  # of all the steps; this and the next four are a `Programme`'s
    is_coordinated: bool
    run_on: float
    patience: float
    rests: bool

    barriers: int  # and so, groups
    first_span: int  # by group and ring
    first_pair: int  # by the phases of the two rings
    overlaps: bool
    latest_entry: Double  # into the cycle, for the first group to keep its force-offs
    last_yield: Double  # into the cycle: from then on, no other group can be served


class Step(Row):
    phase: GreenPhase
    duration: Double
    min_duration: Double
    max_duration: Double
    earliest_end: Double  # negative if it has none, as is the next
    latest_end: Double
    first_successor: int
    successors: int
    first_opposing: int  # in `phase_detectors`
    opposing: int
    is_green: bool
    action: int  # the signal's green that it is or leads to
    is_action: bool


class Successor(Row):
    """A step that may follow another, and the greens to which that is the quickest way."""

    step: int
    first_target: int
    targets: int


class RingPhase(Row):
    phase: GreenPhase
    min_green: Double
    max_green: Double
    yellow: Double
    all_red: Double
    force_off: Double  # into the cycle
    opens: Double  # into the cycle: before it, the coordinated phases do not yield to this one
    is_coordinated: bool


class Span(Row):
    """The phases of one ring between two barriers."""

    first: int
    stop: int
    dual_entry: int  # the one that times when none is called


class PlanSwitch(Row):
    time: Double  # from tick 0
    plan: int


class Schedule(Row):
    first_plan: int
    first_switch: int
    switches: int
    period: Double


class PlanModel(Struct):
    schedules: Table[Schedule]
    switches: Table[PlanSwitch]
    plans: Table[Plan]
    steps: Table[Step]
    successors: Table[Successor]
    targets: Ints  # steps
    ring_phases: Table[RingPhase]
    spans: Table[Span]
    pairs: Ints  # the signal's green that is most like two phases together
    detectors: Table[Detector]
    zones: Table[Zone]
    phase_detectors: Ints


class Ring(Row):
    phase: int
    target: int  # the phase that it is changing to; at green, its own
    stage: Stage
    since: Double  # the start of its green, or of its yellow
    shortest: Double  # that this green may be
    opposed_since: Double  # from which the maximum green counts
    is_ready: bool  # to end its green
    has_rested: bool  # in its coordinated phase, from one cycle into the next


class Controller(Row):
    """The changing side of one schedule."""

    plan: int
    wanted: int  # by the schedule, until the next field's tick
    switch_tick: int
    origin: Double  # when this cycle began, or is due to
    step: int
    began: Double
    check_at: Double  # when the step may next end
    group: int
    is_crossing: bool  # into that group


class PlanState(Group):
    controllers: Table[Controller]  # by schedule
    rings: Table[Ring]  # two for each
    step_starts: Doubles  # when each step last began
    detectors: Table[DetectorState]
    delays: Table[VehicleDelay]  # by trip, modulo its length
    is_detecting: bool  # some plan that runs has detectors
