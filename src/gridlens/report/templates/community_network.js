// Draws the network of the spell that the slider chooses. community_network.py describes the data.

const network = JSON.parse(one("#spells").textContent), slider = one("#slider"), home = one("#home"), graph = one("#graph");
const KINDS = {u: "unchanged", c: "changed", n: "new", r: "removed"};
const ROW = 40, BOX = 24, GAP = 64, ARC = 160, LETTER = 7, MOST_LETTERS = 24, OFF = 1;
const nodes = network.nodes.map(([name, layer, system], index) => ({name, layer, system, index}));
const [start, end] = ["start", "end"].map(key => Date.parse(one(".timeline").dataset[key]));
const share = time => 100 * (Date.parse(time) - start) / (end - start);
const short = name => name.length > MOST_LETTERS ? `${name.slice(0, 11)}…${name.slice(-12)}` : name;

function add(parent, tag, attributes, text) {
  const element = parent.appendChild(document.createElementNS(graph.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text) element.textContent = text;
  return element;
}

// Layers run from left to right, or downwards where that needs less scrolling. A place is [along, across] them.
// The chosen home and the shared variables keep their places. Other homes' part of the hot path goes beside them.
function layout(path) {
  const chosen = node => !home?.value || node.system === null || node.system === home.value;
  const layers = Math.max(...nodes.map(node => node.layer)) + 1, room = graph.parentNode.clientWidth;
  const byLayer = list => Array.from({length: layers}, (_, layer) => list.filter(node => node.layer === layer));
  const own = byLayer(nodes.filter(chosen)), others = byLayer(path.map(index => nodes[index]).filter(node => !chosen(node)));
  const longest = lists => Math.max(...lists.map(list => list.length));
  const box = 12 + LETTER * Math.max(...nodes.map(node => short(node.name).length));
  const beside = Math.max(home?.value ? 1 : 0, longest(others)), wide = layers * (box + GAP);
  const upright = wide > room && (longest(own) + beside) * (box + 4) < wide;
  const [depth, pitch] = upright ? [BOX, box + 4] : [box, ROW];
  const main = pitch * Math.max(upright ? 1 : 4, longest(own));
  const length = upright ? layers * GAP : Math.max(Math.min(room, 360 * layers), wide);
  const arcs = network.edges.some(ends => ends.every(index => nodes[index].layer === layers - 1)) ? ARC : 0;
  const along = layer => 2 + depth / 2 + layer * (length - depth - 4) / Math.max(layers - 1, 1), places = new Map();
  own.forEach((list, layer) => list.forEach(({index}, row) => places.set(index, [along(layer), main * (row + 0.5) / list.length])));
  others.forEach((list, layer) => list.forEach(({index}, row) => places.set(index, [along(layer), main + pitch * (row + 0.5)])));
  const xy = (...place) => upright ? place.reverse() : place;
  return {places, box, depth, pitch, xy, size: xy(length + arcs, main + pitch * beside)};
}

// A link that skips a layer bows, so as not to seem to end at a variable on its way. One within a layer is an arc.
function curve(source, target, {places, depth, pitch, xy}) {
  const [[a0, b0], [a1, b1]] = [places.get(source), places.get(target)], span = nodes[target].layer - nodes[source].layer;
  const from = a0 + depth / 2, to = a1 - depth / 2;
  if (span === 0) {
    const out = from + Math.min(24 + Math.abs(b1 - b0) / 2, ARC);
    return `M${xy(from, b0 - 4)}C${xy(out, b0 - 4)} ${xy(out, b1 + 4)} ${xy(from, b1 + 4)}`;
  }
  const reach = (to - from) / 3, bow = span > 1 ? (b0 > b1 ? 0.6 : -0.6) * pitch : 0;
  return `M${xy(from, b0)}C${xy(from + reach, b0 + bow)} ${xy(to - reach, b1 + bow)} ${xy(to, b1)}`;
}

function verdict({path, root, misfit}) {
  if (!path.length) return "There is too little data in this time.";
  const chain = path.map(index => nodes[index].name).join(" → ");
  if (path.some(index => misfit[index] > OFF)) return `The network points to ${nodes[root].name}. Hot path: ${chain}.`;
  return `Every variable on the hot path follows its model, so the path is only noise: ${chain}.`;
}

function draw() {
  const spell = network.spells[slider.value], {path, root, misfit} = spell, plan = layout(path);
  graph.replaceChildren();
  graph.setAttribute("viewBox", `0 0 ${plan.size.join(" ")}`);
  graph.style.width = `${plan.size[0]}px`;
  const calm = graph.classList.toggle("calm", !path.some(index => misfit[index] > OFF));
  path.slice(1).forEach((target, step) => add(graph, "path", {class: "hot", d: curve(path[step], target, plan)}));
  for (const [letter, kind] of Object.entries(KINDS)) {
    const links = network.edges.filter((ends, edge) => spell.kinds[edge] === letter && ends.every(index => plan.places.has(index)));
    one(`#count-${kind}`).textContent = links.length;
    for (const [source, target] of links) {
      const link = add(graph, "path", {class: `link ${kind}`, d: curve(source, target, plan)});
      add(link, "title", {}, `${nodes[source].name} → ${nodes[target].name}: ${kind}`);
    }
  }
  for (const [index, place] of plan.places) {
    const {name} = nodes[index], [x, y] = plan.xy(...place);
    const state = misfit[index] === null ? "unknown" : misfit[index] > OFF ? "off" : "";
    const node = add(graph, "g", {class: `node ${state} ${!calm && index === root ? "root" : ""}`});
    add(node, "title", {}, name + {unknown: ": too little data", off: ": departs from its model", "": ""}[state]);
    add(node, "rect", {x: x - plan.box / 2, y: y - BOX / 2, width: plan.box, height: BOX, rx: 6});
    add(node, "text", {x, y: y + 4}, short(name));
  }
  one("#when").textContent = slider.ariaValueText = spell.label;
  one("#path").textContent = verdict(spell);
  one("#spell").hidden = false;
  Object.assign(one("#spell").style, {left: `${share(spell.start)}%`, right: `${100 - share(spell.end)}%`});
}

function goTo(percent) {
  const next = network.spells.findIndex(spell => share(spell.end) >= percent);
  slider.value = next < 0 ? slider.max : next;
  draw();
}

if (home && network.homes.length > (innerWidth < 600 ? 1 : 3)) home.value = network.home;
slider.style.marginLeft = `min(${share(network.spells[0].start)}%, 60%)`;
slider.addEventListener("input", draw);
home?.addEventListener("change", draw);
addEventListener("resize", draw);
one(".plot").addEventListener("click", ({clientX, currentTarget}) => {
  const {left, width} = currentTarget.getBoundingClientRect();
  goTo(100 * (clientX - left) / width);
});
for (const button of all(".locate")) button.addEventListener("click", () => {
  if (home?.value && network.homes.includes(button.dataset.home)) home.value = button.dataset.home;
  goTo(share(button.dataset.time));
  one("#time").scrollIntoView();
  slider.focus({preventScroll: true});
});
draw();
