// Ties the map to the findings, the search and the printer.

const one = selector => document.querySelector(selector), all = selector => [...document.querySelectorAll(selector)];
const grid = JSON.parse(one("#drawing").textContent), map = new GridMap(grid);
const svg = one("#map"), cards = all(".finding"), shown = {};
let printing = false;
const size = () => [svg.clientWidth, svg.clientHeight];
const whole = () => map.fitted(map.placed, ...size());
const draw = () => map.draw(svg, one("#grid .legend"), controls.view, shown);
const say = text => { one("#status").textContent = text; };
const controls = new MapControls(svg, whole, draw, point);

function percent(share) {
  const rounded = Math.round(100 * share);
  return `${rounded > 99 ? ">99" : rounded < 1 ? "<1" : rounded}\xa0%`;
}

function describe({bus, line}) {
  if (bus !== undefined) {
    const customers = grid.customers.filter(([, at]) => at === bus).map(([name]) => name);
    const place = grid.buses[bus][1] === null ? ", which is not on the map" : "";
    return `Bus ${grid.buses[bus][0]}${place}${customers.length ? `, with ${customers.slice(0, 4).join(", ")}` : ""}`;
  }
  const [name, from, to, state] = grid.lines[line];
  const seen = {open: "Open in the model.", unchecked: "Not checked."}[state]
    ?? `Chance to see a wrong connection ${percent(state[0])}, a bad joint ${percent(state[1])}.`;
  return `Line ${name}, from ${grid.buses[from][0]} to ${grid.buses[to][0]}. ${seen}`;
}

function point(pixel, target, clicked) {
  const {finding, meter} = target.closest(".marker")?.dataset ?? {};
  if (clicked && finding) return choose(cards[finding]);
  if (clicked && meter) return showMeter(+meter);
  const picked = map.pick(controls.view, pixel);
  if (clicked) {
    shown.found = picked;
    draw();
  }
  say(picked || shown.found ? describe(picked ?? shown.found) : "");
}

function setLayer(layer) {
  shown.layer = layer;
  one(`#layers [value=${layer}]`).checked = true;
}

function choose(card) {
  card.open = true;
  card.firstElementChild.focus({preventScroll: true});
}

function drawCloseUp(number, width, height) {
  const [picture, legend] = cards[number].querySelector(".close-up").children;
  const view = map.around(grid.findings[number], width ?? picture.clientWidth, height ?? picture.clientHeight);
  if (view.width) map.draw(picture, legend, view, {layer: "findings", finding: number, plain: printing});
}

function toggled(card, number) {
  if (card.open) {
    for (const other of cards) other.open = other === card;
    Object.assign(shown, {finding: number, found: null});
    setLayer("findings");
    controls.show(map.around(grid.findings[number], ...size()));
    drawCloseUp(number);
    const {top} = card.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) card.scrollIntoView();
  } else if (shown.finding === number) {
    shown.finding = undefined;
    controls.show(whole());
  }
  say("");
}

function showMeter(number) {
  const {bus, lines} = grid.nextMeters[number];
  if (shown.layer === "findings") setLayer("reroute");
  shown.meter = number;
  controls.show(map.fitted([bus, ...lines.flatMap(line => map.ends(line))], ...size(), 600));
  svg.scrollIntoView({block: "nearest"});
}

const named = [
  ...grid.buses.map(([name], bus) => ({name, bus})),
  ...grid.lines.map(([name], line) => ({name, line})),
  ...grid.customers.map(([name, bus]) => ({name, bus})),
];

/** Those that are the text come first, then those that start with it, then those that hold it. */
function matches(text) {
  const wanted = text.trim().toLowerCase(), holding = named.filter(({name}) => name.toLowerCase().includes(wanted));
  const rank = ({name}) => name === text ? 0 : name.length === wanted.length ? 1 : name.toLowerCase().startsWith(wanted) ? 2 : 3;
  return wanted ? holding.sort((a, b) => rank(a) - rank(b)) : [];
}

function search(text) {
  const [found] = matches(text);
  shown.found = found;
  say(found ? describe(found) : text.trim() && `Nothing is called “${text}”.`);
  controls.show(found ? map.fitted(found.line === undefined ? [found.bus] : map.ends(found.line), ...size(), 600) : controls.view);
}

const input = one("#search");
input.addEventListener("keydown", event => event.key === "Enter" && search(input.value));
input.addEventListener("input", event => {
  one("#names").replaceChildren(...matches(input.value).slice(0, 20).map(({name}) => new Option(name)));
  const chosenFromList = !event.inputType || event.inputType === "insertReplacementText";
  if (chosenFromList || !input.value) search(input.value);
});

cards.forEach((card, number) => {
  card.addEventListener("toggle", () => toggled(card, number));
  card.querySelector(".print").addEventListener("click", () => {
    document.body.classList.add("one-order");
    card.classList.add("ordered");
    print();
  });
});
all("#next-meters button").forEach((button, number) => button.addEventListener("click", () => showMeter(number)));
one("#layers").addEventListener("change", event => {
  setLayer(event.target.value);
  draw();
});
one("#zoom-in").addEventListener("click", () => controls.zoom(1.5));
one("#zoom-out").addEventListener("click", () => controls.zoom(1 / 1.5));
one("#zoom-all").addEventListener("click", () => controls.show(whole()));
one("#print-all")?.addEventListener("click", () => print());

addEventListener("beforeprint", () => {
  printing = true;
  map.draw(svg, one("#grid .legend"), map.fitted(map.placed, 700, 440), {layer: shown.layer});
  for (const number of cards.keys()) drawCloseUp(number, 700, 340);
});
addEventListener("afterprint", () => {
  printing = false;
  for (const element of all(".one-order, .ordered")) element.classList.remove("one-order", "ordered");
  resized();
});

function resized() {
  const [width, height] = size();
  if (printing || !width) return;
  const {view} = controls, untouched = JSON.stringify(view) === JSON.stringify(map.fitted(map.placed, view.width, view.height));
  controls.show(untouched ? whole() : {...view, width, height});
  if (shown.finding !== undefined) drawCloseUp(shown.finding);
}

setLayer(cards.length ? "findings" : "reroute");
draw();
addEventListener("resize", resized);
const linked = cards.find(card => `#${card.id}` === location.hash);
if (linked) choose(linked);
