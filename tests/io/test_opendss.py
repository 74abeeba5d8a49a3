import numpy as np
import opendssdirect
import pandas as pd
import pytest

from gridlens.errors import InputError
from gridlens.grid.edits import SetPhase, SetSwitch, edited
from gridlens.grid.powerflow import power_flow
from gridlens.grid.topology import find_areas
from gridlens.io.grids import read_grid
from gridlens.io.inputs import read_inputs

MASTER = """Clear
Set DefaultBaseFreq=50
New Circuit.street basekv=11 pu=1.02 mvasc3=1e7 mvasc1=1e7
New Loadshape.day npts=2 mult=[1 1]
New Transformer.T buses=[SourceBus LV] conns=[delta wye] kvs=[11 0.416] kvas=[400 400] xhl=4
~ %rs=[0.5 0.6] taps=[1.0125 1]  ! two steps up
/* New Line.commented bus1=LV bus2=B3
*/
Redirect parts/lines.dss
New Load.H2 bus1=B2 kv=0.416 kw=30 pf=1 yearly=day vminpu=0.5 vmaxpu=1.5
New Load.H3 bus1=B3 kv=0.416 kw=5 pf=1 vminpu=0.5 vmaxpu=1.5
Load.H3.kw=20
New Load.H4 like=H3 bus1=B4
New Load.gone bus1=B1 kw=99 enabled=no
New Generator.PV bus1=B1 kv=0.416 kw=8 pf=1 vminpu=0.5 vmaxpu=1.5
"""
LINES = """New Linecode.main r1=0.2 x1=(0.04 2 *) r0=0.8 x0=0.3 c1=200 c0=100 units=km
New Linecode.four nphases=4 units=km cmatrix=[0|0 0|0 0 0|0 0 0 0]
~ rmatrix=[0.37|0.05 0.37|0.05 0.05 0.37|0.05 0.05 0.05 0.37]
~ xmatrix=[0.75|0.68 0.75|0.68 0.68 0.75|0.68 0.68 0.68 0.75]
New Line.L1 bus1=LV bus2=B1 linecode=main length=120 units=m
New Line.L2 B1 B2 main 0.08
New Line.L3 bus1=B2.1.2.3.0 bus2=B3.1.2.3.0 linecode=four length=200 units=ft
New Line.L4 bus1=B1 bus2=B4 r1=0.0006 x1=0.0001 r0=0.002 x0=0.0003 c1=0 c0=0 length=70 units=m
New Line.spare bus1=LV bus2=B3 linecode=main length=0.1 enabled=no
New Line.tie bus1=B4 bus2=B3 linecode=main length=0.1
Open Line.tie 2
"""
GEOMETRY = """New Wiredata.al rac=0.4 runits=km gmrac=0.4 gmrunits=cm diam=1.1 radunits=cm
New Linegeometry.poles nconds=4 nphases=3 reduce=no units=m
~ cond=1 wire=al x=-0.2 h=8 units=m cond=2 wire=al x=0.2 h=8 cond=3 wire=al x=0 h=8.346 cond=4 wire=al x=0 h=8.115
New Line.L5 bus1=B4.1.2.3.0 bus2=B5.1.2.3.0 geometry=poles length=150 units=m
New Load.H5 like=H3 bus1=B5
"""


@pytest.fixture
def master(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/lines.dss").write_text(LINES)
    (tmp_path / "Master.dss").write_text(MASTER)
    return tmp_path / "Master.dss"


def with_more(master, text):
    master.write_text(master.read_text() + text)
    return master


def opendss_volts(master, more=""):
    """By bus and node."""
    engine = opendssdirect.NewContext()
    engine.Commands(
        master.read_text().replace("Redirect parts/lines.dss", LINES) + more + "\nSet tolerance=1e-9\nSolve"
    )
    assert engine.Solution.Converged()
    return dict(
        zip(engine.Circuit.AllNodeNames(), np.reshape(engine.Circuit.AllBusVolts(), (-1, 2)) @ [1, 1j], strict=True)
    )


def assert_agree(ours, theirs):
    assert ours == pytest.approx(
        {bus: np.mean([abs(theirs[f"{bus.lower()}.{n}"]) for n in "123"]) for bus in ours}, abs=0.01
    )


def test_the_power_flow_is_that_of_opendss(master, solve):
    file = read_grid(with_more(master, GEOMETRY))
    assert_agree(solve(file.grid), opendss_volts(master))
    assert file.grid.lines.length_km[:4] == pytest.approx([0.12, 0.08, 0.06096, 0.07])
    assert file.grid.buses.vn_kv.tolist() == [11] + [0.416] * 6
    assert file.grid.transformers.tap_pos.tolist() == [2]
    assert file.inputs == (master, master.parent / "parts/lines.dss")
    assert np.isnan(file.grid.buses.x_m).all()


@pytest.mark.parametrize("neutral", [0, 4])
def test_a_single_phase_load_sees_the_loop_impedance_that_opendss_does(master, neutral):
    line = f"New Line.drop bus1=LV.1.2.3.0 bus2=far.1.2.3.{neutral} linecode=four length=0.1\n"
    with_more(master, line + f"New Load.one phases=1 bus1=far.2.{neutral} kv=0.24 kw=5 pf=1 vmaxpu=2\n")
    grid, volts = read_grid(master).grid, opendss_volts(master)
    at_load = volts["far.2"] - volts.get("far.4", 0)
    loop_ohm = (volts["lv.2"] - at_load) / np.conj(5000 / at_load)
    lines = grid.lines
    z1, z0 = (
        complex(lines.r_ohm_per_km[-1], lines.x_ohm_per_km[-1]),
        complex(lines.r0_ohm_per_km[-1], lines.x0_ohm_per_km[-1]),
    )
    assert 0.1 * (2 * z1 + z0) / 3 == pytest.approx(loop_ohm, rel=1e-3)
    assert grid.customers.phases[-1] == "B"


def test_opendss_applies_the_repairs(master, solve, every_edit):
    file = read_grid(master)
    edits = every_edit(file.grid, "tie.2")
    script = file.repaired_files(edits)["repairs.dss"]
    assert_agree(solve(edited(file.grid, edits)), opendss_volts(master, script))


@pytest.mark.parametrize(
    "state", ["", "enabled=no", "\nOpen Line.S 1", "\nNew Swtcontrol.c switchedobj=Line.S switchedterm=1 state=open"]
)
def test_a_switch_is_read_and_flipped_as_in_opendss(master, solve, state):
    file = read_grid(with_more(master, f"New Line.S bus1=B4 bus2=B2 switch=yes r1=1e-4 r0=1e-4 x1=0 x0=0 {state}\n"))
    assert_agree(solve(file.grid), opendss_volts(master))
    flip = [SetSwitch(1, bool(state))]
    assert_agree(solve(edited(file.grid, flip)), opendss_volts(master, file.repaired_files(flip)["repairs.dss"]))


def test_a_new_phase_takes_the_service_line_along(master):
    spur = (
        "New Line.drop phases=1 bus1=B2.{0} bus2=house.{0} rmatrix=[1] xmatrix=[0.1] cmatrix=[0] length=0.02 units=km\n"
    )
    spur += "New Load.one phases=1 bus1=house.{0} kv=0.24 kw=5\n"
    expected = opendss_volts(master, spur.format(3))
    file = read_grid(with_more(master, spur.format(1)))
    script = file.repaired_files([SetPhase(len(file.grid.customers) - 1, "C")])["repairs.dss"]
    assert opendss_volts(master, script) == pytest.approx(expected)


def test_loading_writes_nothing_and_runs_nothing(master, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_more(
        master,
        "Set datapath=made tracecontrol=yes\nNew Loadshape.s npts=1 mult=[1] action=dblsave\n"
        "Edit Generator.PV debugtrace=yes usermodel=missing.so\nNew Monitor.m element=Line.L1\nSolve\n"
        "Export voltages out.csv\nShow voltages\nSave circuit dir=saved\nDOScmd touch ran\nFileEdit Master.dss\n",
    )
    before = sorted(tmp_path.rglob("*"))
    assert "'monitor', 'export', 'show', 'save', 'doscmd', 'fileedit'" in read_grid(master).notes[0]
    assert sorted(tmp_path.rglob("*")) == before


def test_paths_written_on_windows_and_coordinates(master):
    master.write_text(MASTER.replace("parts/lines.dss", "Parts\\LINES.dss") + "Buscoords xy.csv\n")
    (master.parent / "xy.csv").write_text("Node,X,Y\nlv,500,0\nB1 620 0\n")
    np.testing.assert_array_equal(read_grid(master.parent).grid.buses.x_m[1:4], [500, 620, np.nan])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("Redirect Master.dss", "includes itself"),
        ("Redirect absent.dss", "absent.dss: there is no such file"),
        ("New Line.x bus1=B1 bus2=B9 linecode=none_such", "line 16: OpenDSS reports.*none_such"),
        ("New Line.L1 bus1=B1 bus2=B9", "line 16: OpenDSS reports.*[Dd]uplicate"),
        ("New Line.x phases=100000", "line 16: phases is"),
        ("New Linecode.x rmatrix=(file=r.csv)", "taken from a file"),
        ("New Load.x bus1=B1 kw=@nowhere", "line 16: '@nowhere' has a variable that is not known"),
        ('Var @b="B1 debugtrace=yes"\nNew Generator.x bus1=@b.1', "line 17: '@b.1' has a variable"),
        ("Var @f=(file=r.csv)\nNew Linecode.x rmatrix=@f", "taken from a file"),
        ("Var @a=x\n" + "Var @a=[@a @a]\n" * 60 + "New Load.x kw=@a", "has a variable"),
        (
            "New Transformer.x phases=1 buses=[B1.1 s.1] kvs=[0.24 0.12]\nNew Line.x s B2",
            "not supported at low voltage",
        ),
    ],
)
def test_bad_scripts_are_refused_with_the_place(master, more, message):
    with pytest.raises(InputError, match=message):
        read_grid(with_more(master, more))


def test_damaged_scripts(master, fuzz):
    master.write_text(MASTER.replace("Redirect parts/lines.dss", LINES) + GEOMETRY)
    fuzz(master, lambda: read_grid(master).repaired_files([]), 50)


def test_variables_are_filled_in_as_by_opendss(master, solve):
    with_more(
        master,
        "Var @Bus=B4 @m=40 @kw=(2 3 *) @it=Load.new\nVar @old=@m @m=60\n"
        "New Line.L9 bus1=@bus.1.2.3 bus2=B9 linecode=main length=(@old @m +) units=m\n"
        "New @it like=H3 bus1=B9 kw=@kw\nNew Generator.short bus=B9 kv=0.416 kw=2 pf=1 vmaxpu=1.5\n",
    )
    grid = read_grid(master).grid
    assert_agree(solve(grid), opendss_volts(master))
    assert grid.lines.length_km[-1] == pytest.approx(0.1)


def test_values_from_files_are_skipped_where_the_grid_does_not_need_them(master, solve):
    expected = solve(read_grid(master).grid)
    with_more(master, "New Loadshape.s mult=(file=absent.csv)\nEdit Linecode.main seasons=2 ratings=(file=absent.csv)")
    assert solve(read_grid(master).grid) == expected


SPUR = """New Line.spur phases={0} bus1=s{1} bus2=farm{1} r1=0.8 x1=0.1 r0=0.8 x0=0.1 c1=0 c0=0 length=0.1 units=km
New Load.farm phases={0} bus1=farm{1} kv={2} kw=9 pf=1 vminpu=0.5 vmaxpu=1.5
"""


@pytest.mark.parametrize(
    ("transformer", "phases"),
    [
        ("phases=1 buses=[sourcebus.1.2 s.1] kvs=[11 0.24] kvas=[25 25]", 1),
        ("windings=3 buses=[s tertiary sourcebus] kvs=[0.416 6 11] conns=[wye wye delta]", 3),
    ],
)
def test_below_other_transformers_the_drop_is_that_of_opendss(master, transformer, phases):
    spur = SPUR.format(1, ".1", 0.24) if phases == 1 else SPUR.format(3, "", 0.416)
    file = read_grid(with_more(master, f"New Transformer.x {transformer}\n{spur}"))
    grid, volts = file.grid, opendss_volts(master)
    farm = grid.customers.bus[-1]
    (area,) = find_areas(grid, [farm])
    p_kw = np.zeros((3, area.size, 1))
    p_kw[:phases, area.node_of_bus[farm]] = 9 / phases
    ours = power_flow(area, p_kw, 0 * p_kw, np.array([abs(volts["s.1"]) / area.rated_volt]))
    assert abs(ours[0, area.node_of_bus[farm], 0]) == pytest.approx(abs(volts["farm.1"]), abs=0.01)
    assert area.rated_volt == pytest.approx(240, abs=0.2)
    assert grid.customers.phases[-1] == "ABC"[:phases] and not file.unchecked


@pytest.mark.parametrize(
    "transformer",
    [
        "phases=1 windings=3 buses=[sourcebus.1 s.1.0 s.0.2] kvs=[6.35 0.12 0.12]",
        "phases=1 buses=[sourcebus.1 s.1.2] kvs=[6.35 0.24]",
    ],
)
def test_an_unsupported_transformer_costs_only_its_own_area(master, transformer):
    with_more(master, f"New Transformer.pole {transformer}\n" + SPUR.format(1, ".1", 0.12))
    table = pd.DataFrame({"time": "2025-01-31", "bus": ["B2", "farm"], "p_kw": 1.0, "v_volt": [239.0, 119.0]})
    file, readings = read_inputs(master, table)
    assert file.grid.buses.name[readings.bus].tolist() == ["B2"]
    assert "transformer 'pole' cannot be checked" in " ".join(file.notes) and "'farm'" in readings.notes[-1]
    with pytest.raises(InputError, match="transformer 'pole': this kind of element is not supported"):
        read_inputs(master, table[1:])


def test_a_rating_counts_only_where_the_script_gives_one(master):
    lines = read_grid(with_more(master, "Line.L2.normamps=185\n")).grid.lines
    assert lines.name[~np.isnan(lines.rating_a)].tolist() == ["L2"]
    assert np.nanmax(lines.rating_a) == 185
