"""Records, enums and intrinsics as compiled code sees them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.jit.test_records import Gear, Graph, graph
from trafficgym.jit import (
    Bytes,
    Double,
    Ints,
    Longs,
    Struct,
    Structs,
    Switch,
    atomic_add,
    atomic_swap,
    copier,
    entry,
    flagged,
    kernel,
    optional,
    prepare,
    resize,
    subroutine,
)

copy_node = copier(Graph, "node")
OPERATIONS = Switch()
operate = OPERATIONS.call


@OPERATIONS.add
def doubled(x: int) -> int:
    return 2 * x


@OPERATIONS.add
def negated(x: int) -> int:
    return -x


class Flags(Struct):
    flags: Bytes
    found: Ints
    counters: Longs


class Forest(Struct):
    graphs: Structs[Graph]


@kernel
def heavier(made: Graph, node: int) -> None:
    made.nodes[node].weight += 1


@subroutine
def is_high(gear: Gear) -> bool:
    return gear == Gear.HIGH


@entry
def write_everything(made: Graph) -> bool:
    heavier(made, 1)
    made.share, made.extras.total = 0.25, made.extras.total + len(made.nodes)
    made.nodes[2].link.is_set = True
    made.nodes[3].link = made.nodes[2].link
    made.extras.twice[0] = -5
    was_high, made.settings.gear = is_high(made.settings.gear), Gear.LOW
    return was_high


@entry
def count_nodes(forest: Forest) -> int:
    total = 0
    for i in range(len(forest.graphs)):
        total += len(forest.graphs[i].nodes) + len(forest.graphs[i].extras.twice)
    return total


@entry
def copy_one(made: Graph, source: int, target: int) -> None:
    copy_node(made, source, target)


@entry
def tenth() -> Double:
    return 0.1


@entry
def choose(number: int, x: int) -> int:
    return operate(number, x)


@entry
def list_flagged(flags: Flags, start: int, stop: int) -> int:
    count = 0
    for i in flagged(flags.flags, start, stop):
        flags.found[count] = i
        count += 1
    return count


@entry
def count_up(flags: Flags, times: int) -> bool:
    for _ in range(times):
        atomic_add(flags.counters, 0, 1)
    return atomic_swap(flags.counters, 1, 0, 1)


def test_what_a_kernel_writes_is_what_python_reads():
    made = graph()
    assert write_everything(made)
    assert (made.share, made.extras.total, made.settings.gear) == (0.25, 2**40 + 4, Gear.LOW)
    assert made.nodes["weight"].tolist() == [0.1, 1.1, 0.1, 0.1]
    assert made.nodes["link"].tolist() == [(False, 0), (False, 2), (True, 3), (True, 3)]
    assert made.extras.twice.tolist() == [-5, 2, 4, 6]
    assert not write_everything(made)


def test_a_kernel_sees_arrays_that_python_has_replaced():
    forest = Forest(graphs=Structs([graph(), graph()]))
    assert count_nodes(forest) == 16
    resize(forest.graphs[1], "node", 10)
    assert count_nodes(forest) == 28
    forest.graphs[0].assign(forest.graphs[1])
    assert count_nodes(forest) == 40


def test_a_copier_copies_the_indexed_columns_alone():
    made = graph()
    copy_one(made, 3, 1)
    assert made.nodes["name"].tolist() == [0, 3, 2, 3]
    assert made.extras.twice.tolist() == [0, 6, 4, 6]
    assert made.extras.stack.tolist() == [0, 2, 3, 1]


def test_float_literals_are_single_precision():
    assert tenth() == float(np.float32(0.1)) != 0.1


def test_a_switch_calls_by_number_and_takes_one_signature():
    def halved(x: float) -> float:
        return x / 2

    assert (choose(doubled, 21), choose(negated, 21)) == (42, -21)
    with pytest.raises(TypeError, match="another signature"):
        OPERATIONS.add(halved)


@given(st.sets(st.integers(0, 255)), st.sampled_from([0, 64, 192]), st.integers(0, 256))
def test_flagged_gives_the_set_bytes_of_a_range_in_order(chosen, start, stop):
    flags = Flags(flags=[200 * (i in chosen) for i in range(256)], found=np.zeros(256))
    count = list_flagged(flags, start, stop)
    assert flags.found[:count].tolist() == sorted(i for i in chosen if start <= i < stop)


def test_atomics_lose_no_write_between_threads():
    flags = Flags(counters=[0, 0])
    with ThreadPoolExecutor(4) as pool:
        swapped = list(pool.map(lambda _: count_up(flags, 200_000), range(4)))
    assert (flags.counters[0], sum(swapped)) == (800_000, 1)


def test_with_bounds_checks_a_wrong_index_raises_and_names_the_column():
    script = """
from tests.jit.test_kernels import copy_one, graph
for index in (3, 4, -1):
    try:
        copy_one(graph(), index, 0)
    except IndexError as error:
        print(index, str(error).rpartition(".")[2])
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["4 nodes", "-1 nodes"], done.stderr


@entry
def chosen_twice(number: int, x: int) -> int:
    return choose(number, by_way_of_a_helper(number, x))


@kernel
def by_way_of_a_helper(number: int, x: int) -> int:
    return choose(number, x) + 1


def test_kernels_call_entries():
    assert (chosen_twice(0, 5), chosen_twice(1, 5)) == (22, 4)


@optional
def halved(number: int) -> int:
    return number // 2


@entry
def halved_if_even(number: int) -> int:
    return number if number % 2 else halved(number)


def test_an_optional_kernel_can_be_called_only_once_it_is_prepared():
    with pytest.raises(RuntimeError, match="halved is not prepared"):
        halved_if_even(4)
    assert halved_if_even(3) == 3
    prepare(halved)
    assert halved_if_even(4) == 2
