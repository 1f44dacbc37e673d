"""Signals and their sensors, apart from any vehicles, so that another simulator can feed them."""

from enum import IntEnum

from trafficgym.core.signals.phases import GreenPhase, PlanModel, PlanState, Stage
from trafficgym.jit import Bytes, Double, Ints, Long, Row, Struct, Table, Unsigned, kernel

# m before the line: the ends of the bands for moving vehicles
NEAR, MIDDLE, OUTER, DISTANT = 50.0, 100.0, 150.0, 250.0
UPSTREAM = 200.0  # m before the line that sensors reach across other roads, at most


class Control(IntEnum):
    """Who runs a signal."""

    PLAN = 0  # the file's programme
    AGENT = 1
    RULE = 2  # a classical controller


class SignalLayout(Row):
    """One signal. Each `first_` field starts a run of rows in the table of that name."""

    first_link: int
    links: int
    first_green: int
    greens: int
    first_change: int  # by old green and new green
    first_interval: int
    intervals: int
    first_sensor: int  # its incoming lanes, and then its crosswalks
    sensors: int
    first_movement: int
    movements: int
    first_connector: int
    connectors: int
    first_crosswalk: int
    crosswalks: int
    first_neighbour: int
    neighbours: int
    clearance: int  # the pattern that every change shows, or -1
    schedule: int  # of its plans; -1 if it has only its fixed programme
    start: Double  # s into its programme at tick 0


class Change(Row):
    """From one green to another, in ticks; see `Clearances`."""

    yellow: int
    all_red: int
    hold: int
    ends_protection: bool


class Interval(Row):
    """One step of a programme."""

    duration: Double
    pattern: int
    green: int  # the green phase that it is or leads to; -1 if that is not an action
    is_green: bool


class Movement(Row):
    """From one incoming lane to one road, or with no exits over a crosswalk. Those that are always
    green are left out."""

    sensor: int
    first_exit: int
    exits: int
    weight: float  # of its lane's queue: 1 / sqrt(n), where n movements share the lane


class CrosswalkLight(Row):
    link: int
    sensor: int
    clearance: int  # ticks that it takes to cross


class SignalModel(Struct):
    layouts: Table[SignalLayout]
    greens: Table[GreenPhase]
    changes: Table[Change]
    intervals: Table[Interval]
    movements: Table[Movement]
    crosswalks: Table[CrosswalkLight]
    patterns: Bytes
    served: Ints  # movements
    exits: Ints  # sensors
    connectors: Ints  # segments, and the link of each
    links: Ints
    lit_inside: Ints  # the connectors with a second light
    neighbours: Ints  # signals
    plans: PlanModel
    dt: Double
    decision: Double  # ticks, as are the next three; this one need not be whole
    min_green: int
    max_green: int
    max_red: int
    sensor_range: float


class SignalState(Row):
    """The changing side of one signal."""

    control: Control
    rule: int  # which classical controller
    green: int  # shown, or being changed to
    previous: int
    request: int  # -1 if none waits
    stage: Stage
    began: int  # the tick at which the last change began
    since: int  # and at which its green begins
    hold: int  # ticks of green that go with the request
    held_until: int  # the end of a green whose duration was chosen
    walk_until: int  # before which not even the maximum green ends it
    due: int  # the next tick at which something may change
    interval: int
    interval_end: Double
    has_changed: bool  # colours that the traffic has not been shown yet
    setting: float  # its controller's one parameter
    decision: Double  # ticks between its controller's decisions
    next_decision: int
    red_demand: float  # vehicle-seconds at red since the last change, for SOTL
    overrun: float  # ticks by which the last phase of a cycle was too long
    passed: int  # vehicles over its lines, and the tick at which that last grew
    flowed: int
    relieved: int  # the sensor of a neglected lane that it serves, or 0; and since which tick
    relieved_at: int


class Service(Row):
    """When a lane was last served, as the pressure controllers and the maximum red remember it."""

    passed: int
    tick: int  # at which that last grew, or nobody waited
    green: int  # the last that was tried for it
    shown: int  # the last tick at which a decision found it green


class Measure(Row):
    """What is known of one lane. An incoming lane includes those coming to it from upstream."""

    count: int  # on the whole lane
    queue: int  # of those, how many are waiting
    halted: int  # waiting, in sensor range
    near: int  # moving, in sensor range, by band
    middle: int
    outer: int
    distant: int
    beyond: int
    longest: float  # s: the longest wait in sensor range
    starved: float  # s: the longest wait for this lane, wherever the vehicle is
    wait_sum: float  # s, of those on the lane itself, without their waits to enter
    delay: Double  # s, since the episode began
    waited: Long  # ticks, since the episode began
    passed: int  # since the episode began


class ClassMeasure(Row):
    """Who is in the sensor range of one lane."""

    transit: int
    emergency: int
    trucks: int
    bicycles: int
    people: float
    people_waiting: float  # for this lane, wherever they are


class Emissions(Row):
    """Of the vehicles on their way to one lane's signal and across it, since the episode began."""

    co2: Double  # mg
    stops: Long


class CrosswalkState(Row):
    """The last three are ticks."""

    waiting: int  # people at its kerbs
    called: int  # at which the first of them came
    entered: int  # at which somebody last set out across it
    walk_until: int  # from which a timed walk is over


class Signals(Struct):
    shared = frozenset({"model", "splits"})

    model: SignalModel
    states: Table[SignalState]
    colours: Bytes  # by link
    measures: Table[Measure]  # row 0 takes whatever no sensor sees
    services: Table[Service]  # by sensor too
    classes: Table[ClassMeasure]  # by sensor, or empty if nothing asks for them
    emissions: Table[Emissions]  # likewise
    crosswalks: Table[CrosswalkState]  # those without a signal come last
    priority_calls: Ints  # by link, a tick up to which it is called; empty if nobody has priority
    splits: Ints  # ticks for each green phase, for controllers that keep a cycle
    plans: PlanState
    seed: Unsigned
    tick: int
    due: int  # the earliest of the signals'
    measured: int  # the tick of the measures
    next_decision: int  # the earliest of the classical controllers'


@kernel
def show_pattern(signals: Signals, signal: int, pattern: int) -> None:
    layout = signals.model.layouts[signal]
    for link in range(layout.links):
        signals.colours[layout.first_link + link] = signals.model.patterns[pattern + link]
    signals.states[signal].has_changed = True
