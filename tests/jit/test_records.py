"""Records as Python sees them: layout, copies, and what follows from a declaration."""

import pickle
from enum import IntEnum
from typing import Annotated

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trafficgym.jit import (
    Along,
    Double,
    Floats,
    Group,
    Into,
    Ints,
    Long,
    Row,
    Struct,
    Table,
    enlarged,
    reorder,
    resize,
)


class Gear(IntEnum):
    LOW = 3
    HIGH = 7


class Link(Row):
    is_set: bool
    to: Annotated[int, Into("node")]


class Node(Row):
    name: int
    weight: Double
    link: Link


class Extras(Group):
    shared = frozenset({"constants"})

    total: Long
    constants: Floats
    twice: Annotated[Ints, Along("node")]
    stack: Annotated[Ints, Along("node", indexed=False), Into("node")]


class Settings(Struct):
    gear: Gear


class Graph(Struct):
    share: float
    nodes: Annotated[Table[Node], Along("node")]
    extras: Extras
    settings: Settings


def graph(links=(0, 2, 3, 1)):
    nodes = Node.table(name=range(len(links)), weight=0.1)
    nodes["link"]["to"] = links
    extras = Extras(total=2**40, constants=[1.5], twice=2 * nodes["name"], stack=links)
    return Graph(share=0.1, nodes=nodes, extras=extras, settings=Settings(gear=Gear.HIGH))


def test_fields_have_the_declared_width_and_nested_ones_lie_in_place():
    made = graph()
    assert (made.share, made.nodes["weight"][0]) == (np.float32(0.1), 0.1)
    assert (made.extras.total, made.settings.gear) == (2**40, 7)
    assert made.extras.address == made.address + Graph.dtype.fields["extras"][1]
    assert Node.dtype.itemsize == 24


def test_an_undeclared_field_is_an_error():
    with pytest.raises(KeyError):
        graph().extras.typo = 1
    with pytest.raises(AttributeError):
        _ = graph().typo


@pytest.mark.parametrize("duplicate", [Graph.copy, lambda made: pickle.loads(pickle.dumps(made))])
def test_a_copy_has_every_field_and_shares_none_that_changes(duplicate):
    made = graph()
    twin = duplicate(made)
    made.nodes["name"][:] = made.extras.twice[:] = made.extras.total = made.settings.gear = 0
    assert twin.nodes["name"].tolist() == [0, 1, 2, 3]
    assert twin.extras.twice.tolist() == [0, 2, 4, 6]
    assert (twin.extras.total, twin.settings.gear, twin.share) == (2**40, 7, made.share)


def test_assign_keeps_addresses_and_shares_only_what_is_declared_so():
    small, large = graph(), graph((0,) * 9)
    addresses = small.address, small.extras.address, small.settings.address
    small.assign(large)
    assert (small.address, small.extras.address, small.settings.address) == addresses
    assert len(small.nodes) == 9
    assert small.extras.constants is large.extras.constants
    assert not np.shares_memory(small.extras.twice, large.extras.twice)


@pytest.mark.parametrize("size", [3, 4, 1000])
def test_an_enlarged_array_starts_on_a_cache_line(size):
    larger = enlarged(np.array([1, 2, 3], np.float32), size)
    assert larger.ctypes.data % 64 == 0
    assert larger.tolist() == [1, 2, 3] + [0] * (size - 3)


def test_resize_reaches_every_column_along_a_kind_and_no_other():
    made = graph()
    resize(made, "node", 6)
    assert [len(c) for c in (made.nodes, made.extras.twice, made.extras.stack)] == [6, 6, 6]
    assert made.extras.twice.tolist() == [0, 2, 4, 6, 0, 0]
    assert len(made.extras.constants) == 1


@given(st.lists(st.integers(0, 6), min_size=7, max_size=7), st.permutations(range(1, 7)))
def test_after_a_reorder_every_index_names_the_item_that_it_did(links, order):
    made = graph(links)
    reorder(made, "node", np.array([0, *order]))
    names = made.nodes["name"]
    assert names.tolist() == [0, *order]
    assert (made.extras.twice == 2 * names).all()
    assert names[made.nodes["link"]["to"]].tolist() == [links[name] for name in names]
    assert names[made.extras.stack].tolist() == links
