// Draws a grid, as check_map.py describes it, into an <svg>. All is drawn in pixels, so that nothing grows on zooming.
// A view is {x, y, scale, width, height}: the middle in the grid's units, and pixels per unit. A usual line is 100 long.

const LEGEND = {
  line: "Line", dim: "Line", seen: "An error would show", unseen: "Blind spot", unchecked: "Not checked", open: "Open line",
  wrong: "As modelled", resistance: "Wrong resistance", right: "Where it belongs", other: "Could also end here",
  "wrong opened": "Closed in the model, open in the field", "right closed": "Open in the model, closed in the field",
  suspect: "Could be this line instead", weighed: "What the network weighed", gained: "Lines that would gain",
};
const PIN = "M0,0L-7.5,-11A11,11 0 1 1 7.5,-11Z";
const DIAMOND = "M0,-3L14,-19L0,-35L-14,-19Z";

function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

class GridMap {
  constructor(grid) {
    this.grid = grid;
    this.placed = [...grid.buses.keys()].filter(bus => grid.buses[bus][1] !== null);
  }

  ends(line) {
    return this.grid.lines[line].slice(1, 3);
  }

  /** The view that holds these buses, and at least `least` units around their middle. */
  fitted(buses, width, height, least = 300, margin = 30) {
    const points = buses.map(bus => this.grid.buses[bus]).filter(point => point[1] !== null);
    if (!points.length) return this.fitted(this.placed, width, height);
    const [[left, right], [low, high]] = [1, 2].map(axis =>
      [Math.min, Math.max].map(extreme => points.reduce((most, point) => extreme(most, point[axis]), points[0][axis])));
    const room = (pixels, units) => Math.max(pixels - 2 * margin, 40) / Math.max(units, least);
    const scale = Math.min(room(width, right - left), room(height, high - low));
    return {x: (left + right) / 2, y: (low + high) / 2 + 8 / scale, scale, width, height};
  }

  around(finding, width, height) {
    const lines = [...finding.wrong, ...finding.closed, ...finding.otherLines];
    const buses = [...finding.buses, ...finding.otherEnds.flat(), ...lines.flatMap(line => this.ends(line))];
    return this.fitted(buses, width, height, 0.9 * Math.min(width, height), Math.min(width, height) / 6);
  }

  pixel(view, bus) {
    const [, x, y] = this.grid.buses[bus];
    if (x === null) return [NaN, NaN];
    return [view.width / 2 + (x - view.x) * view.scale, view.height / 2 - (y - view.y) * view.scale];
  }

  /** The points of a line between two buses; none if it is out of sight. */
  route(view, ends) {
    const [a, b] = ends.map(bus => this.pixel(view, bus)).sort((one, other) => one[0] - other[0]);
    const visible = b[0] >= 0 && a[0] <= view.width && Math.max(a[1], b[1]) >= 0 && Math.min(a[1], b[1]) <= view.height;
    const branchesOff = this.grid.schematic && Math.abs((b[0] - a[0]) / view.scale - this.grid.branchStep) < 2;
    return !visible ? [] : branchesOff ? [a, [a[0], b[1]], b] : [a, b];
  }

  /** The bus or else the line under a pixel, as {bus} or {line}. */
  pick(view, [x, y]) {
    const nearest = (rows, distance) => rows.map(row => [distance(row), row]).filter(([gap]) => gap < 7).sort((a, b) => a[0] - b[0])[0]?.[1];
    const fromPoint = ([px, py]) => Math.hypot(px - x, py - y);
    const fromSegment = ([ax, ay], [bx, by]) => {
      const along = Math.max(0, Math.min(1, ((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / ((bx - ax) ** 2 + (by - ay) ** 2 || 1)));
      return fromPoint([ax + along * (bx - ax), ay + along * (by - ay)]);
    };
    const bus = nearest(this.placed, bus => fromPoint(this.pixel(view, bus)));
    if (bus !== undefined) return {bus};
    const drawn = [...this.grid.lines.keys()].filter(line => !this.grid.schematic || this.grid.lines[line][3] !== "open");
    const line = nearest(drawn, line => {
      const points = this.route(view, this.ends(line));
      return Math.min(...points.slice(1).map((point, before) => fromSegment(points[before], point)));
    });
    return line === undefined ? null : {line};
  }

  /**
   * `shown` has the `layer`, and may have a chosen `finding` or next `meter` by number, and what a search `found`.
   * A `plain` drawing leaves out the network's explanation.
   */
  draw(svg, legend, view, shown) {
    const {grid} = this, {layer, found} = shown, sheet = new Sheet(this, view);
    const chosen = layer === "findings" ? grid.findings[shown.finding] : undefined;
    if (chosen && !shown.plain) {
      for (const [line, weight] of chosen.weighedLines) sheet.lines("weighed", [line], weight);
      for (const [bus, weight] of chosen.weighedBuses) sheet.stroke("weighed", sheet.dots([bus]), 1 + weight);
    }
    if (layer !== "findings") sheet.lines("gained", grid.nextMeters[shown.meter]?.lines ?? []);
    if (found?.line !== undefined) sheet.lines("found", [found.line]);
    if (found?.bus !== undefined) sheet.stroke("found", sheet.dots([found.bus]), 2);
    this.drawLines(sheet, layer, chosen ? "dim" : "line");
    if (layer === "findings") for (const finding of chosen ? [chosen] : grid.findings) this.drawFinding(sheet, finding, chosen);
    for (const bus of grid.busbars) sheet.at(bus, svgElement("path", {class: "busbar", d: "M-6,-6h12v12h-12Z"}), "Busbar");
    const named = chosen ? [...chosen.buses, ...chosen.otherEnds.flat()] : [];
    for (const bus of named) sheet.at(bus, svgElement("circle", {class: "spot", r: 4}));
    if (layer === "findings") {
      for (const [number, finding] of [...grid.findings.entries()].reverse()) {
        if (!chosen || finding === chosen) sheet.marker(finding.buses[0], number, PIN, finding.likely ? "bad" : "doubt", "finding");
      }
    } else {
      grid.nextMeters.forEach((meter, number) => sheet.marker(meter.bus, number, DIAMOND, "", "meter", "Best place for a meter"));
      if (shown.meter !== undefined) named.push(grid.nextMeters[shown.meter].bus);
    }
    if (found?.bus !== undefined) named.unshift(found.bus);
    sheet.footnote();
    const weighed = chosen?.weighedBuses.map(([bus]) => bus) ?? [];
    sheet.labels(named, [...grid.busbars, ...weighed, ...(view.scale > (shown.plain ? 0.25 : 0.45) ? this.placed : [])]);
    svg.setAttribute("viewBox", `0 0 ${view.width} ${view.height}`);
    svg.replaceChildren(...sheet.parts);
    legend.replaceChildren(...sheet.legend.values());
  }

  drawLines(sheet, layer, plain) {
    const byStyle = {open: [], unchecked: [], unseen: [], seen: [], [plain]: []};
    this.grid.lines.forEach(([, , , state], line) => {
      const visibility = state[layer === "reroute" ? 0 : 1];
      byStyle[typeof state === "string" ? state : layer === "findings" ? plain : visibility >= 0.5 ? "seen" : "unseen"].push(line);
    });
    // In a schematic, the two ends of an open line can be far apart.
    if (this.grid.schematic) sheet.stroke("open", sheet.stubs(byStyle.open.splice(0).map(line => this.ends(line))));
    for (const [style, lines] of Object.entries(byStyle)) sheet.lines(style, lines);
    sheet.stroke(layer === "findings" ? plain : "seen", sheet.routes(this.grid.couplers));
    if (sheet.view.scale > 0.12) sheet.stroke("buses", sheet.dots(this.placed));
  }

  drawFinding(sheet, finding, inDetail) {
    if (inDetail) {
      sheet.lines("suspect", finding.otherLines);
      sheet.stroke("other", sheet.arcs(finding.otherEnds));
    }
    const first = sheet.parts.length, switched = inDetail && finding.kind === "switch_state";
    sheet.lines(finding.kind === "wrong_impedance" ? "resistance" : switched ? "wrong opened" : "wrong", finding.wrong);
    sheet.lines(switched ? "right closed" : "right", finding.closed);
    sheet.stroke("right", sheet.arcs(finding.right));
    if (inDetail) sheet.parts.slice(first).forEach(path => sheet.keepClear(path));
  }
}

/** The shapes of one drawing, in order, and the legend of those that are in sight. */
class Sheet {
  constructor(map, view) {
    Object.assign(this, {map, view, parts: [], legend: new Map(), taken: []});
  }

  inSight([x, y]) {
    return x >= 0 && x <= this.view.width && y >= 0 && y <= this.view.height;
  }

  routes(pairs) {
    const path = points => points.map(([x, y], place) => `${place ? "L" : "M"}${x.toFixed(1)},${y.toFixed(1)}`).join("");
    return pairs.map(ends => path(this.map.route(this.view, ends))).join("");
  }

  /** Bowed, because the cable's way is unknown and a straight line could hide a modelled one. */
  arcs(pairs) {
    return pairs.filter(ends => this.map.route(this.view, ends).length).map(ends => {
      const [[ax, ay], [bx, by]] = ends.map(bus => this.map.pixel(this.view, bus));
      return `M${ax},${ay}Q${(ax + bx) / 2 + (by - ay) / 4},${(ay + by) / 2 - (bx - ax) / 4} ${bx},${by}`;
    }).join("");
  }

  stubs(pairs) {
    return pairs.flatMap(ends => [ends, [ends[1], ends[0]]]).map(ends => {
      const [[ax, ay], [bx, by]] = ends.map(bus => this.map.pixel(this.view, bus));
      const share = Math.min(70 * this.view.scale / Math.hypot(bx - ax, by - ay), 0.5);
      return this.inSight([ax, ay]) && share ? `M${ax},${ay}l${share * (bx - ax)},${share * (by - ay)}` : "";
    }).join("");
  }

  dots(buses) {
    const points = buses.map(bus => this.map.pixel(this.view, bus)).filter(point => this.inSight(point));
    return points.map(([x, y]) => `M${x.toFixed(1)},${y.toFixed(1)}h0`).join("");
  }

  lines(style, lines, weight) {
    this.stroke(style, this.routes(lines.map(line => this.map.ends(line))), weight);
  }

  stroke(style, d, weight) {
    if (!d) return;
    const path = svgElement("path", {class: `stroke ${style}`, d});
    if (weight) path.style.strokeWidth = 6 + 12 * weight;
    this.parts.push(path);
    this.explain(LEGEND[style], svgElement("path", {class: `stroke ${style}`, d: "M-9,0H9"}));
  }

  explain(words, sample) {
    if (!words || this.legend.has(words)) return;
    const item = document.createElement("li");
    item.append(svgElement("svg", {viewBox: "-13 -8 26 16", "aria-hidden": true}, sample), words);
    this.legend.set(words, item);
  }

  at(bus, shape, words) {
    const [x, y] = this.map.pixel(this.view, bus);
    if (!this.inSight([x, y])) return;
    this.explain(words, shape.cloneNode(true));
    this.parts.push(svgElement("g", {transform: `translate(${x},${y})`}, shape));
  }

  /** A numbered pin. It leans aside where another would cover it. */
  marker(bus, number, d, tone, role, words) {
    const [x, y] = this.map.pixel(this.view, bus);
    const head = turn => [19 * Math.sin(turn * Math.PI / 180), -19 * Math.cos(turn * Math.PI / 180)];
    const box = turn => [x + head(turn)[0] - 11, y + head(turn)[1] - 11, 22, 22];
    const turn = [0, 80, -80, 180].find(turn => this.free(box(turn))) ?? 0, [dx, dy] = head(turn);
    const shape = svgElement("path", {d, transform: `rotate(${turn})`}), text = svgElement("text", {x: dx, y: dy + 4}, number + 1);
    this.at(bus, svgElement("g", {class: `marker ${tone}`, [`data-${role}`]: number}, shape, text));
    this.explain(words, svgElement("g", {class: "marker", transform: "translate(0,9) scale(0.5)"}, svgElement("path", {d})));
    this.taken.push(box(turn));
  }

  keepClear(path) {
    for (let step = 0; step <= 40; step++) {
      const {x, y} = path.getPointAtLength(path.getTotalLength() * step / 40);
      this.taken.push([x - 1, y - 1, 2, 2]);
    }
  }

  free([x, y, width, height]) {
    return !this.taken.some(([left, top, wide, high]) => x < left + wide && left < x + width && y < top + high && top < y + height);
  }

  /** The `named` buses always get their name, and the `others` where there is room. */
  labels(named, others) {
    const visible = [...new Set([...named, ...others])].filter(bus => this.inSight(this.map.pixel(this.view, bus)));
    if (visible.length > 400) visible.splice(400);
    for (const bus of visible) this.taken.push([...this.map.pixel(this.view, bus).map(middle => middle - 3), 6, 6]);
    for (const bus of visible) {
      const [x, y] = this.map.pixel(this.view, bus), name = this.map.grid.buses[bus][0], must = named.includes(bus);
      const width = name.length * (must ? 9 : 7), height = must ? 15 : 13, gap = this.map.grid.busbars.includes(bus) ? 9 : 6;
      const corners = [[gap, 3], [gap, -3 - height], [-gap - width, 3], [-gap - width, -3 - height]];
      const boxes = corners.map(([dx, dy]) => [x + dx, y + dy, width, height]);
      const inside = boxes.filter(([left, top]) => this.inSight([left, top]) && this.inSight([left + width, top + height]));
      const box = inside.slice(0, must ? 4 : 2).find(box => this.free(box)) ?? (must && (inside[0] ?? boxes[0]));
      if (!box) continue;
      const place = box[0] < x ? {x: box[0] + width, "text-anchor": "end"} : {x: box[0]};
      this.parts.push(svgElement("text", {class: must ? "label named" : "label", ...place, y: box[1] + height - 3}, name));
      this.taken.push([box[0] - 4, box[1] - 2, width + 8, height + 4]);
    }
  }

  footnote() {
    const {schematic, metresPerUnit} = this.map.grid, y = this.view.height - 10;
    this.taken.push([0, y - 14, schematic ? 280 : 230, 24], [this.view.width - 46, 0, 46, 116]);
    if (schematic) this.parts.push(svgElement("text", {class: "label", x: 10, y}, "Schematic: the model has too few coordinates"));
    if (!metresPerUnit) return;
    const most = 100 / this.view.scale * metresPerUnit, power = 10 ** Math.floor(Math.log10(most));
    const metres = [5, 2, 1].find(factor => factor * power <= most) * power, pixels = 100 * metres / most;
    this.parts.push(svgElement("path", {class: "stroke seen", d: `M10,${y - 4}v4h${pixels}v-4`}));
    this.parts.push(svgElement("text", {class: "label", x: 16 + pixels, y}, `${+metres.toPrecision(1)} m · north is up`));
  }
}
