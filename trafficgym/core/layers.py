"""The layers that few scenarios have. Each is compiled when a state first needs it."""

from trafficgym.core.demand.departures import serve_parked
from trafficgym.core.demand.state import AT_END
from trafficgym.core.demand.stops import mind_stop, serve_stop
from trafficgym.core.measure.classes import call_for_priority, measure_classes
from trafficgym.core.measure.detectors import read_detectors
from trafficgym.core.meso.discharge import call_queues, serve_queues
from trafficgym.core.meso.queues import enqueue
from trafficgym.core.pedestrians.giving_way import mind_people
from trafficgym.core.pedestrians.walking import move_people
from trafficgym.core.signals.crossings import work_barriers
from trafficgym.core.signals.schedules import follow_schedule
from trafficgym.core.state import State
from trafficgym.jit import prepare


def prepare_layers(s: State) -> None:
    if len(s.signals.classes):
        prepare(measure_classes)
    if len(s.signals.priority_calls):
        prepare(call_for_priority)
    if len(s.meso.queues):
        prepare(call_queues, serve_queues, enqueue)
    if len(s.model.crosswalks):
        prepare(move_people, mind_people)
    if len(s.model.tracks):
        prepare(work_barriers)
    if len(s.signals.plans.controllers):
        prepare(follow_schedule, read_detectors)
    if len(s.routing.stops) > 1 or (s.demand.trips["arrival"] != AT_END).any():
        prepare(mind_stop, serve_stop, serve_parked)
