// Text on the map. A label takes the first of its places that is free, or is left out.

import { EMERGENCIES, altitudeText, dateText, duration, knots, nameOf, timeText } from "./format.js";

const FONT = "Inter, system-ui, sans-serif";

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
const widths = new Map();

function widthOf(text, size, weight) {
  const font = `${weight} ${size}px ${FONT}`;
  if (widths.size > 5000) widths.clear();
  if (!widths.has(font + text)) widths.set(font + text, Object.assign(ruler, { font }).measureText(text).width);
  return widths.get(font + text);
}

/** The second row of an aircraft's label. `clock` is the time that the header shows. */
function factsOf(aircraft, clock) {
  const { alt, climb, speed, stale, age, time } = aircraft;
  if (stale) return `${altitudeText(alt)} · ${duration(age)} old`;
  if (clock && Math.abs(time - clock.time) > clock.span) {
    return `${altitudeText(alt)} · ${Math.abs(time - clock.time) > 43200 ? dateText(time) : `at ${timeText(time)}`}`;
  }
  return `${altitudeText(alt)}${Math.abs(climb) < 1.5 ? " " : climb > 0 ? "↑" : "↓"} ${Math.round(knots(speed))} kt`;
}

/** Gathers a frame's labels, so that they can be drawn over everything else. */
export class Labels {
  #taken = [];
  #written = []; // those of the boxes that hold text
  #texts = [];

  /** A box is [left, top, width, height]. */
  keepFree(box) {
    this.#taken.push(box);
  }

  /** An `urgent` label may cover a symbol, but never other text. */
  #take(boxes, urgent) {
    const clearOf = (others) => ([x, y, w, h]) => others.every(([a, b, c, d]) => x > a + c || a > x + w || y > b + d || b > y + h);
    const box = boxes.find(clearOf(this.#taken)) ?? (urgent && boxes.find(clearOf(this.#written)));
    for (const list of box ? [this.#taken, this.#written] : []) list.push(box);
    return box;
  }

  /** One row of text, `gap` pixels from a point. */
  beside(text, [x, y], { colour, size = 9.5, weight = 400, gap = 6, alpha = 1, sides = "right left above below", urgent }) {
    const [width, height] = [widthOf(text, size, weight), size + 2];
    const corners = {
      right: [x + gap, y - height / 2],
      left: [x - gap - width, y - height / 2],
      above: [x - width / 2, y - gap - height],
      below: [x - width / 2, y + gap],
    };
    const box = this.#take(sides.split(" ").map((side) => [...corners[side], width, height]), urgent);
    if (box) this.#texts.push({ text, x: box[0] + width / 2, y: box[1] + size - 0.5, align: "center", size, weight, colour, alpha });
  }

  /** Two rows at a corner of an aircraft, abeam if there is room, so as to keep off its path. */
  aircraft(aircraft, clock, markColour, alpha) {
    const { px, py, heading, squawk } = aircraft;
    const name = nameOf(aircraft).slice(0, 12) + (EMERGENCIES.has(squawk) ? ` · ${squawk}` : "");
    const facts = factsOf(aircraft, clock);
    const width = Math.max(widthOf(facts, 9.5, 400), widthOf(name, 10.5, 600));
    const gap = EMERGENCIES.has(squawk) ? 19 : 11;
    const corners = [[gap, -28], [gap, 6], [-gap - width, 6], [-gap - width, -28]];
    const abeam = Math.floor((heading / Math.PI) * 2 + 5) % 4;
    const boxes = [0, 2, 1, 3].map((turn) => corners[(abeam + turn) % 4]).map(([x, y]) => [px + x, py + y, width, 23]);
    const box = this.#take(boxes, markColour);
    if (!box) return;
    const shared = box[0] < px ? { x: box[0] + width, align: "right", alpha } : { x: box[0], align: "left", alpha };
    this.#texts.push(
      { ...shared, text: name, y: box[1] + 9, size: 10.5, weight: 600, colour: markColour ?? "#cdd8ec" },
      { ...shared, text: facts, y: box[1] + 21, size: 9.5, weight: 400, colour: markColour ? "#cdd8ec" : "#8d9db8" },
    );
  }

  /** Gives the texts that it drew. */
  draw(pen) {
    Object.assign(pen, { strokeStyle: "rgb(9 15 27 / 75%)", lineWidth: 3 });
    for (const { text, x, y, align, size, weight, colour, alpha } of this.#texts) {
      Object.assign(pen, { font: `${weight} ${size}px ${FONT}`, textAlign: align, fillStyle: colour, globalAlpha: alpha });
      pen.strokeText(text, x, y);
      pen.fillText(text, x, y);
    }
    return this.#texts.map(({ text }) => text);
  }
}
