// Moving and zooming a view of map.js, by mouse, touch and keyboard.

class MapControls {
  /** `onMove` is called when `view` has changed, and `onPoint(pixel, target, clicked)` on hovering and clicking. */
  constructor(svg, whole, onMove, onPoint) {
    Object.assign(this, {svg, whole, onMove, onPoint, pointers: new Map(), view: whole(), travelled: 0});
    svg.addEventListener("pointerdown", event => this.press(event));
    svg.addEventListener("pointermove", event => this.drag(event));
    svg.addEventListener("pointerup", event => this.release(event));
    svg.addEventListener("pointercancel", event => this.pointers.delete(event.pointerId));
    svg.addEventListener("dblclick", event => this.zoom(2, this.pixel(event)));
    svg.addEventListener("keydown", event => this.key(event));
    svg.addEventListener("wheel", event => {
      // Until the map has been clicked, the wheel goes on scrolling the page.
      if (!event.ctrlKey && document.activeElement !== svg) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 30) / 120), this.pixel(event));
    }, {passive: false});
  }

  pixel(event) {
    const {left, top} = this.svg.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  show(view) {
    this.view = view;
    this.onMove();
  }

  pan(dx, dy) {
    const {x, y, scale} = this.view;
    this.show({...this.view, x: x - dx / scale, y: y + dy / scale});
  }

  /** The given pixel stays where it is. */
  zoom(factor, [px, py] = [this.view.width / 2, this.view.height / 2]) {
    const {x, y, scale, width, height} = this.view;
    const zoomed = Math.min(Math.max(scale * factor, this.whole().scale / 2), 200), shift = 1 / scale - 1 / zoomed;
    this.show({...this.view, x: x + (px - width / 2) * shift, y: y - (py - height / 2) * shift, scale: zoomed});
  }

  press(event) {
    if (event.button) return;
    if (!this.pointers.size) Object.assign(this, {travelled: 0, target: event.target});
    this.pointers.set(event.pointerId, this.pixel(event));
    this.svg.setPointerCapture(event.pointerId);
  }

  drag(event) {
    const now = this.pixel(event), before = this.pointers.get(event.pointerId);
    if (!before) return this.onPoint(now, event.target, false);
    const other = [...this.pointers.values()].find(point => point !== before);
    const apart = (one, two) => Math.hypot(one[0] - two[0], one[1] - two[1]);
    this.pointers.set(event.pointerId, now);
    this.travelled += apart(now, before);
    if (other) this.zoom((apart(now, other) + 1) / (apart(before, other) + 1), other);
    else this.pan(now[0] - before[0], now[1] - before[1]);
  }

  release(event) {
    if (this.pointers.delete(event.pointerId) && this.travelled < 5) this.onPoint(this.pixel(event), this.target, true);
  }

  key(event) {
    const steps = {ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60]};
    const factors = {"+": 1.5, "=": 1.5, "-": 1 / 1.5};
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in steps) this.pan(...steps[event.key]);
    else if (event.key in factors) this.zoom(factors[event.key]);
    else if (event.key === "0") this.show(this.whole());
    else return;
    event.preventDefault();
  }
}
