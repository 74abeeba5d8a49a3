import zipfile
from xml.etree import ElementTree

import pandapower as pp
import pytest
from pandapower.converter.cim import from_cim

from gridlens.errors import InputError
from gridlens.grid.edits import SetPhase, edited
from gridlens.io.grids import read_grid

CIM = "http://iec.ch/TC57/2013/CIM-schema-cim16#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
PROFILES = {"EQ": "EquipmentCore/3/1", "SSH": "SteadyStateHypothesis/1/1"}


def street():
    """Each profile's objects by id, as their class and their properties. A value that starts with # refers."""
    eq, ssh = {}, {}

    def add(kind, key, values, state=None):
        eq[key] = kind, {"IdentifiedObject.name": key} | values
        if state:
            ssh[key] = kind, state

    def equipment(kind, key, nodes, values, state=None):
        add(kind, key, values, state)
        for i, node in enumerate(nodes, 1):
            links = {"Terminal.ConductingEquipment": f"#_{key}", "Terminal.ConnectivityNode": f"#_{node}"}
            add(
                "Terminal", f"{key}.{i}", links | {"ACDCTerminal.sequenceNumber": i}, {"ACDCTerminal.connected": "true"}
            )

    add("Substation", "station", {})
    for level, kv, nodes in (("mv", 20, ["MV"]), ("lv", 0.4, ["LV", "B1", "B2", "B3", "B4"])):
        add("BaseVoltage", f"{level}kv", {"BaseVoltage.nominalVoltage": kv})
        add("VoltageLevel", level, {"VoltageLevel.BaseVoltage": f"#_{level}kv", "VoltageLevel.Substation": "#_station"})
        for node in nodes:
            add("ConnectivityNode", node, {"ConnectivityNode.ConnectivityNodeContainer": f"#_{level}"})
    for key, nodes in {"L1": ["LV", "B1"], "L2": ["B1", "B2"], "L3": ["B3", "B2"], "L4": ["LV", "B4"]}.items():
        impedance = {
            f"ACLineSegment.{name}": ohm for name, ohm in {"r": 0.03, "x": 0.008, "bch": 6e-6, "gch": 0}.items()
        }
        equipment("ACLineSegment", key, nodes, impedance | {"Conductor.length": 0.1})
    equipment("Breaker", "tie", ["B4", "B3"], {"Switch.normalOpen": "false"}, {"Switch.open": "true"})
    equipment("PowerTransformer", "T", ["MV", "LV"], {})
    for i, (kv, r, x) in enumerate([(20, 10, 38), (0.41, 0, 0)], 1):
        end = {
            f"PowerTransformerEnd.{name}": value
            for name, value in {
                "ratedU": kv,
                "ratedS": 0.4,
                "r": r,
                "x": x,
                "b": 0,
                "g": 0,
                "PowerTransformer": "#_T",
            }.items()
        }
        add(
            "PowerTransformerEnd",
            f"end{i}",
            end | {"TransformerEnd.Terminal": f"#_T.{i}", "TransformerEnd.endNumber": i},
        )
    steps = {"TapChanger.neutralStep": 3, "TapChanger.lowStep": 1, "TapChanger.highStep": 5, "TapChanger.normalStep": 3}
    steps |= {"RatioTapChanger.stepVoltageIncrement": 2.5, "RatioTapChanger.TransformerEnd": "#_end1"}
    add("RatioTapChanger", "tap", steps, {"TapChanger.step": 4})
    target = {"RegulatingControl.targetValue": 20.4, "RegulatingControl.enabled": "true"}
    add(
        "RegulatingControl",
        "control",
        {
            "RegulatingControl.Terminal": "#_supply.1",
            "RegulatingControl.mode": f"{CIM}RegulatingControlModeKind.voltage",
        },
        target,
    )
    state = {"ExternalNetworkInjection.referencePriority": 1, "RegulatingCondEq.controlEnabled": "true"}
    equipment("ExternalNetworkInjection", "supply", ["MV"], {"RegulatingCondEq.RegulatingControl": "#_control"}, state)
    for key, node in (("H2", "B2"), ("H3", "B3")):
        equipment("EnergyConsumer", key, [node], {}, {"EnergyConsumer.p": 0.02, "EnergyConsumer.q": 0})
    return {"EQ": eq, "SSH": ssh}


def written(profiles, folder):
    for profile, objects in profiles.items():
        lines = [
            f'<rdf:RDF xmlns:rdf="{RDF}" xmlns:cim="{CIM}" xmlns:md="http://iec.ch/TC57/61970-552/ModelDescription/1#">',
            f'<md:FullModel rdf:about="urn:uuid:{profile}">',
            f"<md:Model.profile>http://entsoe.eu/CIM/{PROFILES[profile]}</md:Model.profile></md:FullModel>",
        ]
        for key, (kind, values) in objects.items():
            lines.append(f'<cim:{kind} rdf:ID="_{key}">' if profile == "EQ" else f'<cim:{kind} rdf:about="#_{key}">')
            for name, value in values.items():
                lines.append(
                    f'<cim:{name} rdf:resource="{value}"/>'
                    if "#" in str(value)
                    else f"<cim:{name}>{value}</cim:{name}>"
                )
            lines.append(f"</cim:{kind}>")
        (folder / f"street_{profile}.xml").write_text("\n".join([*lines, "</rdf:RDF>"]))
    return folder


def test_the_power_flow_is_that_of_pandapowers_converter(tmp_path, solve):
    ours = solve(read_grid(written(street(), tmp_path)).grid)
    net = from_cim.from_cim([str(path) for path in tmp_path.glob("*.xml")], ignore_errors=False)
    pp.runpp(net, numba=False)
    theirs = dict(zip(net.bus.name, net.res_bus.vm_pu * 400 / 3**0.5, strict=True))
    assert ours == pytest.approx({bus: theirs[bus] for bus in ["LV", "B1", "B2", "B3", "B4"]}, abs=0.002)


def catalogued(length=0.1, per=1.0, matrix=False):
    """The same street, with one cable in a catalogue. `per` is the catalogue's unit of length, in km."""
    profiles = street()
    eq = profiles["EQ"]
    for key in ("L1", "L2", "L3", "L4"):
        eq[key][1].update({"ACLineSegment.PerLengthImpedance": "#_cable", "Conductor.length": length})
        for name in ("r", "x", "bch", "gch"):
            del eq[key][1][f"ACLineSegment.{name}"]
    values = {"r": 0.3 * per, "x": 0.08 * per, "bch": 6e-5 * per}
    eq["cable"] = "PerLengthSequenceImpedance", {f"PerLengthSequenceImpedance.{k}": v for k, v in values.items()}
    if matrix:
        eq["cable"] = "PerLengthPhaseImpedance", {}
        for row, column in [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2), (3, 3)]:
            own = per * (row == column)
            cell = {"row": row, "column": column, "r": 0.05 * per + 0.3 * own, "x": 0.6 * per + 0.08 * own}
            cell |= {"b": 6e-5 * own, "PhaseImpedance": "#_cable"}
            eq[f"z{row}{column}"] = "PhaseImpedanceData", {f"PhaseImpedanceData.{k}": v for k, v in cell.items()}
    return profiles


@pytest.mark.parametrize("matrix", [False, True])
@pytest.mark.parametrize(("length", "per"), [(0.1, 1), (0.1, 1e-3), (100, 1), (100, 1e-3)])
def test_a_catalogue_in_either_unit_gives_the_lines_own_impedances(tmp_path, solve, length, per, matrix):
    expected = solve(read_grid(written(street(), tmp_path)).grid)
    assert solve(read_grid(written(catalogued(length, per, matrix), tmp_path)).grid) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_missing_catalogue_is_named(tmp_path):
    profiles = catalogued()
    del profiles["EQ"]["cable"]
    with pytest.raises(InputError, match=r"line 'L1', 'L2', 'L3', 'L4': it takes its impedance from a catalogue"):
        read_grid(written(profiles, tmp_path))


def test_a_single_phase_transformer_is_not_taken_for_three_phases(tmp_path):
    profiles = street()
    profiles["EQ"]["T.2"][1]["Terminal.phases"] = f"{CIM}PhaseCode.s12N"
    with pytest.raises(InputError, match=r"PowerTransformer 'T': .* not supported at low voltage"):
        read_grid(written(profiles, tmp_path))


@pytest.mark.parametrize("model", [street, catalogued])
def test_the_difference_model_leads_from_the_model_to_the_repaired_one(tmp_path, solve, every_edit, model):
    profiles = model()
    file = read_grid(written(profiles, tmp_path))
    edits = [*every_edit(file.grid, "tie"), SetPhase(1, "B")]
    reverse, forward = ElementTree.fromstring(file.repaired_files(edits)["repairs.xml"])[0]
    for statement in (*reverse, *forward):
        key, name = statement.get(f"{{{RDF}}}about").removeprefix("#_"), statement[0].tag.removeprefix(f"{{{CIM}}}")
        value = statement[0].text or statement[0].get(f"{{{RDF}}}resource")
        values = profiles["SSH" if name in ("Switch.open", "TapChanger.step") else "EQ"][key][1]
        if statement in reverse:
            assert str(values.pop(name)) == value
        else:
            values[name] = value
    repaired = read_grid(written(profiles, tmp_path)).grid
    assert solve(repaired) == pytest.approx(solve(edited(file.grid, edits)))
    assert repaired.customers.phases.tolist() == ["ABC", "B"]


def test_an_archive_with_lengths_in_metres_and_a_damaged_state(tmp_path):
    written(street(), tmp_path)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("eq.xml", (tmp_path / "street_EQ.xml").read_text().replace("length>0.1<", "length>100<"))
        archive.writestr("ssh.xml", (tmp_path / "street_SSH.xml").read_text()[:-20])
    file = read_grid(tmp_path / "model.zip")
    assert file.grid.lines.length_km.tolist() == [0.1] * 4
    assert file.grid.switches.closed.tolist() == [True]
    assert "ssh.xml, which is damaged" in file.notes[0] and "as metres" in file.notes[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-20], "not XML, or it is damaged"),
        (lambda text: '<!DOCTYPE a [<!ENTITY b "c">]>' + text, "declares XML entities"),
        (lambda text: "<a>" * 100_000, "nested too deeply"),
        (lambda text: "<svg/>", "no CIM line or transformer"),
        (lambda text: text.replace('ID="_B1"', 'ID="_B9"'), "line 'L2': from_bus refers to bus 'B1'"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, change, message):
    path = written(street(), tmp_path) / "street_EQ.xml"
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_grid(tmp_path)


def test_damaged_files(tmp_path, fuzz):
    fuzz(written(street(), tmp_path) / "street_EQ.xml", lambda: read_grid(tmp_path).repaired_files([]), 100)


def test_a_lines_rating_is_its_lowest_current_limit(tmp_path):
    profiles = street()
    profiles["EQ"]["limits"] = "OperationalLimitSet", {"OperationalLimitSet.Terminal": "#_L2.2"}
    for amps in (330, 275):
        values = {"OperationalLimit.OperationalLimitSet": "#_limits", "CurrentLimit.value": amps}
        profiles["EQ"][f"limit{amps}"] = "CurrentLimit", values
    lines = read_grid(written(profiles, tmp_path)).grid.lines
    assert {name: amps for name, amps in zip(lines.name, lines.rating_a, strict=True) if amps > 0} == {"L2": 275}
