"""The table of what is simulated, against SUMO's own schemas, options and defaults."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.formats.sumo_schemas import schema
from tests.formats.test_sumo_files import ACROSS, NET, config
from trafficgym import ScenarioWarning, load
from trafficgym.formats.sumo import coverage
from trafficgym.formats.sumo.notes import Notes, Treatment, attribute_entry, element_entry
from trafficgym.formats.sumo.vehicle_types import BUILT_IN, DEFAULTS, OLD_NAMES

TRIP = f'<trip id="t" depart="0" {ACROSS}/>'


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """Each of SUMO's, as an element with its default and its synonyms."""
    home = pytest.importorskip("sumo").SUMO_HOME
    path = tmp_path_factory.mktemp("sumo") / "template.xml"
    subprocess.run([Path(home, "bin", "sumo"), "--save-template", path], check=True)
    return {option.tag: option for group in ElementTree.parse(path).getroot() for option in group}


@pytest.mark.parametrize("name", ["net_file", "routes_file", "additional_file"])
def test_every_element_and_attribute_of_the_schemas_is_classed(name):
    pytest.importorskip("sumo")
    allowed, parents, unknown = schema(name), [""], []
    for parent in parents:
        for tag in (tag for above, tag in allowed if above == parent):
            treatment, attributes = element_entry(tag)
            unknown += [tag] * (treatment == Treatment.UNKNOWN)
            if treatment == Treatment.SIMULATED:
                parents += [tag] * (tag not in parents)
                unknown += [
                    (tag, attribute)
                    for attribute in allowed[parent, tag]
                    if attribute_entry(attributes, attribute)[0] == Treatment.UNKNOWN
                ]
    assert unknown == []
    assert len(parents) > 10


def test_every_option_is_classed_and_none_is_noted_at_its_default(options):
    treatments = {name: attribute_entry(coverage.OPTIONS, name)[0] for name in options}
    assert [name for name in options if treatments[name] == Treatment.UNKNOWN] == []
    notes = Notes()
    notes.add_options({name: option.get("value") for name, option in options.items()})
    assert notes.sentences() == []
    named = f"{coverage.OPTIONS.simulated} {coverage.OPTIONS.noted}".split()
    assert {word.partition("=")[0] for word in named} <= options.keys()


def test_no_option_that_matters_is_missed_under_another_name(options):
    for name, option in options.items():
        if attribute_entry(coverage.OPTIONS, name)[0] != Treatment.NO_EFFECT:
            for other in set(option.get("synonymes", "").split()):
                is_known = other in coverage.SYNONYMS.get(name, "").split()
                treatment = attribute_entry(coverage.OPTIONS, other)[0]
                assert is_known or treatment == Treatment.UNKNOWN, other


def test_each_vehicle_class_has_the_defaults_that_sumo_gives_it(tmp_path):
    libsumo = pytest.importorskip("libsumo")
    names = {name: name for name in DEFAULTS} | OLD_NAMES
    types = "".join(f'<vType id="{name}" vClass="{name}"/>' for name in names)
    (tmp_path / "types.xml").write_text(f"<additional>{types}</additional>")
    libsumo.start(["sumo", "-W", "-n", str(NET), "-a", str(tmp_path / "types.xml")])
    try:
        getters = "Length Width MinGap Accel Decel MaxSpeed SpeedDeviation Imperfection".split()
        for id, name in (names | BUILT_IN).items():
            theirs = [getattr(libsumo.vehicletype, f"get{what}")(id) for what in getters]
            assert libsumo.vehicletype.getVehicleClass(id) == name
            assert DEFAULTS[name][:8] == pytest.approx(theirs, abs=0.006), id
    finally:
        libsumo.close()


@pytest.mark.parametrize(
    ("body", "options", "named"),
    [
        ("", '<max-depart-delay value="5"/>', "max-depart-delay"),
        ("", '<load-state v="warm.xml"/>', "load-state"),
        ("", '<device.rerouting.probability value="0.5"/>', "device.rerouting.probability"),
        ("", '<made-up value="1"/>', "not known.*made-up"),
        ('<vType id="a" lcStrategic="0" carFollowModel="W99"/>', "", "lcStrategic, carFollowModel"),
        ('<vType id="a"><carFollowing-ACC/></vType>', "", "carFollowModel"),
        ('<vType id="a"><param key="has.glosa.device" value="true"/></vType>', "", "glosa"),
        ('<vType id="a" lenght="9"/><bus/>', "", "not known.*lenght of <vType>, <bus>"),
        (f'<trip id="u" depart="triggered" {ACROSS}/>', "", "wait for a passenger"),
        (f'<trip id="u" depart="0" departSpeed="random" {ACROSS}/>', "", "departSpeed"),
        ('<condition id="c" value="1"/>', "", "own switching conditions"),
    ],
)
def test_what_would_change_the_result_is_named_at_load(tmp_path, body, options, named):
    with pytest.warns(ScenarioWarning, match=named):
        load(config(tmp_path, TRIP + body, options))


def test_defaults_outputs_and_drawings_need_no_note(tmp_path):
    body = '<vType id="a" lcStrategic="1.00" color="red"><param key="mine" value="1"/></vType>'
    options = '<max-depart-delay value="-1"/><tripinfo value="a.xml"/><mesosim value="False"/>'
    more = '<poly id="p" shape="0,0 1,1"/><e1Detector id="d" lane="AB_0" pos="1" file="NUL"/>'
    assert load(config(tmp_path, body + TRIP, options, more)).notes == ()
