"""Sheets of demand mean what their author meant, or say why they cannot be read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trafficgym import ScenarioError, ScenarioWarning, load

BASE = "base: intersection\nkeep_demand: false\n"
KINDS = {"od": ("origin,destination", "W,E"), "turning_counts": ("from,to", "W-C,C-E")}


@pytest.fixture(params=KINDS)
def sheet(request, tmp_path):
    """Loads a header and rows, written with slashes between them and without their ids."""

    def read(text, entry="", base=BASE):
        (header, *rows), (titles, ids) = text.split(" / "), KINDS[request.param]
        lines = [f"{titles},{header}", *(f"{ids},{row}" for row in rows)]
        (tmp_path / "a.csv").write_text("\n".join(lines))
        return scenario(tmp_path, f"{base}demand: [{{{request.param}: a.csv, {entry}}}]")

    return read


def scenario(folder, text):
    (folder / "a.yaml").write_text(text)
    return load(folder / "a.yaml")


@pytest.mark.parametrize(
    ("text", "vehicles"),
    [
        ("rate,start_time,end_time / 100,0,900 / 300,900,1800", 100),
        ("count,Begin Time (min),End Time (min) / 100,0,15 / 0,15,30", 100),
        ("volume / 150", 150),
        ("volume (veh),begin,end / 150,0,900", 150),
        ("flow (veh/h),begin,end / 160,0,900", 40),
        ("count,Comment / 1.500,a / 0.5,b", 2),
    ],
)
def test_a_sheet_that_is_clear_is_read(sheet, text, vehicles):
    loaded = sheet(text)
    assert (loaded.expected_vehicles, loaded.notes) == (pytest.approx(vehicles), ())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("count,begin,end / 600,16:00,17:00", "no vehicle departs .* 3600 s.* begins at 57600 s"),
        ("volume,begin,end / 150,0,900", "line 2: 'volume' may be.*rate.*count"),
        ("Flow,begin,end / 150,0,900", "line 2: 'Flow' may be"),
        ("count / 1.500", "line 2: count is '1.500', which may"),
        ("count,duration / 150,900", "'duration' is not understood"),
        ("count,von,bis / 150,0:00,0:15", "'von' is not understood"),
        ("count,slot / 150,1 / 200,2", "lines 2 and 3.*'slot'"),
        ("count,begin / 150,0 / 200,900", "overlap; add a column end"),
        ("cars / 150", "expected one column rate.*'cars'"),
    ],
)
def test_a_sheet_that_is_not_clear_is_refused(sheet, text, cause):
    for base in (BASE, "base: intersection\n"):
        with pytest.raises(ScenarioError, match=f"a.csv: .*{cause}"):
            sheet(text, base=base)


@pytest.mark.parametrize(
    ("text", "entry", "note"),
    [
        ("rate,begin,end / 600,0,3600 / 600,3600,7200", "", "1 of its rows lie.*line 3"),
        ("count,begin,end / 1200,0:00,2:00", "", "partly outside the window of 3600 s"),
        ("rate,trucks / 600,30", "", "not read: 'trucks'"),
        ("count,begin,end / 600,7,8", "", "under a minute"),
        ("count,begin,end / 600,0,900", "begin: 600", "not the entry's begin"),
    ],
)
def test_what_a_sheet_holds_to_no_effect_is_noted(sheet, text, entry, note):
    with pytest.warns(ScenarioWarning, match=f"a.csv: .*{note}"):
        assert sheet(text, entry).expected_vehicles == pytest.approx(600)


def test_a_sheet_of_zeros_is_noted(sheet):
    with pytest.warns(ScenarioWarning, match="every row is zero"):
        assert sheet("count / 0").expected_vehicles == 0


@given(counts=st.lists(st.integers(1, 999), min_size=1, max_size=4), minutes=st.integers(1, 15))
def test_counts_add_up_however_long_their_periods(tmp_path_factory, counts, minutes):
    folder = tmp_path_factory.mktemp("counts")
    rows = (f"W;E;{n};{i * minutes};{(i + 1) * minutes}" for i, n in enumerate(counts))
    (folder / "a.csv").write_text("\n".join(["From;To;Trips;Start (min);End (min)", *rows]))
    loaded = scenario(folder, BASE + "demand: [{od: a.csv}]")
    assert loaded.expected_vehicles == pytest.approx(sum(counts))


@pytest.mark.parametrize(
    "entry", ["route: [W-C], depart: 4000", "random_trips: 50, begin: 4000, end: 5000"]
)
def test_an_entry_after_the_window_is_noted_or_if_it_is_all_an_error(tmp_path, entry):
    with pytest.raises(ScenarioError, match=r"no vehicle departs.*begins at 4000 s"):
        scenario(tmp_path, f"{BASE}demand: [{{{entry}}}]")
    with pytest.warns(ScenarioWarning, match=r"demand\[0\] begins at 4000 s, outside"):
        scenario(tmp_path, f"base: intersection\ndemand: [{{{entry}}}]")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("traffic: left", "traffic does nothing"),
        ("junctions: [{id: X, x: 0, y: 0}]", "junctions do nothing"),
        ("demand: [{route: [W-C], depart: 5, end: 9}]", "nothing beside depart"),
        ("incidents: [{kind: close, target: W-C, begin: 57600}]", "after the window"),
    ],
)
def test_a_key_that_has_no_effect_is_noted(tmp_path, text, note):
    with pytest.warns(ScenarioWarning, match=note):
        scenario(tmp_path, f"base: intersection\n{text}")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "origin,destination,count\nSüd,E,100"),
        ("a.yaml", "base: intersection\n# Straße"),
        ("a.json", '{\n"dir": "Übung/"}'),
        ("a.sumocfg", "<configuration>\n<!-- Straße --></configuration>"),
        ("a.sumocfg", '<?xml version="1.0" encoding="UTF-8"?>\n<configuration a="ß"/>'),
    ],
)
def test_a_file_in_another_encoding_is_told_by_its_line(tmp_path, name, text, line_end):
    (tmp_path / "a.yaml").write_text(BASE + "demand: [{od: a.csv}]")
    (tmp_path / name).write_text(text, encoding="cp1252", newline=line_end)
    with pytest.raises(ScenarioError, match=f"{name}: line 2 is not UTF-8; save the file as UTF-8"):
        load(tmp_path / name.replace(".csv", ".yaml"))


def test_xml_that_declares_its_encoding_is_not_blamed_for_it(tmp_path):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?><configuration a="ß"></input>'
    (tmp_path / "a.sumocfg").write_text(text, encoding="latin-1")
    with pytest.raises(ScenarioError, match="mismatched tag"):
        load(tmp_path / "a.sumocfg")
