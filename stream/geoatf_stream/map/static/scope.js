// Draws all the traffic on one canvas. Lines are gathered by colour, so thousands of aircraft take a few dozen strokes.

import { Camera } from "./camera.js";
import { LEVEL_COLOURS, SHADES, altitudeText, clamp, knots, nameOf, shadeOf } from "./format.js";
import { FONT, drawConflict, drawSelection, haloText } from "./marks.js";

const MOST_WITH_SHAPES = 2500;
const MOST_WITH_LINES = 1200;
const MOST_WITH_LABELS = 150;
const FADES = 4;

const half = [[0, -9], [1.2, -7.4], [1.3, -2.6], [9, 2.2], [9, 3.8], [1.3, 1.6], [1, 6], [3.4, 7.8], [3.4, 9], [0, 8.1]];
const AIRLINER = [...half, ...half.slice(1, -1).reverse().map(([x, y]) => [-x, y])];
const DART = [[0, -9], [6, 7], [-6, 7]];

function addShape(path, shape, { px, py, heading }, size) {
  const [sin, cos] = [Math.sin(heading) * size, Math.cos(heading) * size];
  shape.forEach(([x, y], k) => path[k ? "lineTo" : "moveTo"](px + x * cos - y * sin, py + x * sin + y * cos));
}

export class Scope {
  #canvas;
  #traffic;
  #visible = [];
  #drawn = 0;
  #stale = true;

  constructor(canvas, map, traffic) {
    this.#canvas = canvas;
    this.#traffic = traffic;
    this.camera = new Camera(map);
    const frame = (wall) => {
      requestAnimationFrame(frame);
      // Zoomed out, an aircraft takes seconds to cross a pixel, and most frames need no drawing.
      const flown = ((wall - this.#drawn) / 1000) * traffic.speed * 400 * this.camera.pixelsPerMetre({ y: 0.5 });
      if (this.camera.update(wall) || this.#stale || flown > 0.05) this.draw(wall);
    };
    requestAnimationFrame(frame);
  }

  /** Of the aircraft that the page holds, some being in the margin around it. */
  shareOnScreen = 1;

  refresh() {
    this.#stale = true;
  }

  /** The id of the aircraft under a pointer, or null. */
  pick({ x, y }) {
    let [best, least] = [null, 18];
    for (const { id, px, py } of this.#visible) {
      const distance = Math.hypot(px - x, py - y);
      if (distance < least) [best, least] = [id, distance];
    }
    return best;
  }

  draw(wall) {
    const [camera, traffic, pen] = [this.camera, this.#traffic, this.#clear()];
    [this.#drawn, this.#stale] = [wall, false];
    traffic.advance(wall);
    const all = [...traffic.aircraft.values()];
    for (const aircraft of all) [aircraft.px, aircraft.py] = [camera.x(aircraft), camera.y(aircraft)];
    const { width, height } = camera;
    this.#visible = all.filter(({ px, py }) => px > -20 && px < width + 20 && py > -20 && py < height + 20);
    this.shareOnScreen = all.length ? this.#visible.length / all.length : 1;

    const zoom = Math.log2(camera.scale / 256);
    const focus = traffic.alerts.find((alert) => alert.id === traffic.focusedAlert);
    const strength = focus ? 0.45 : 1;
    if (zoom > 4.5 && all.length <= MOST_WITH_LINES) this.#drawLines(pen, all, strength);
    if (traffic.selection) drawSelection(pen, camera, traffic.selection);
    const [marked, taken] = [new Map(), []];
    for (const alert of focus ? [focus] : traffic.alerts.toReversed()) {
      const labelled = alert === focus || (zoom > 6.5 && traffic.alerts.length < 6);
      taken.push(...drawConflict(pen, camera, traffic, alert, labelled));
      for (const id of zoom > 4.5 || alert === focus ? alert.aircraft : []) marked.set(id, LEVEL_COLOURS[alert.level]);
    }
    for (const id of [traffic.hovered, traffic.selected]) marked.set(id, marked.get(id) ?? "#fff");
    const size = clamp(0.13 * zoom - 0.1, 0.3, 1.05);
    this.#drawAircraft(pen, size, marked, strength);
    this.#drawLabels(pen, marked, taken, zoom > 6.2 && this.#visible.length <= MOST_WITH_LABELS, strength);
  }

  #clear() {
    const [canvas, { width, height }, ratio] = [this.#canvas, this.camera, Math.min(devicePixelRatio, 2)];
    const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    const pen = canvas.getContext("2d");
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.clearRect(0, 0, width, height);
    pen.lineJoin = "round";
    return pen;
  }

  /** Trails fade into the past as thin lines, and paths into the future as thick ones. */
  #drawLines(pen, all, strength) {
    const [camera, now, paths] = [this.camera, this.#traffic.time(), new Map()];
    const stride = all.length > 300 ? 4 : 1;
    for (const aircraft of all) {
      const { line, next } = aircraft;
      for (const ahead of [0, 1]) {
        let [x, y, last] = [aircraft.px, aircraft.py, -1];
        const way = ahead ? stride : -stride;
        for (let k = ahead ? next + stride - 1 : next - stride; k >= 0 && k < line.length; k += way) {
          const fade = Math.min(Math.floor((Math.abs(line[k].time - now) / 240) * FADES), FADES - 1);
          const key = (shadeOf(line[k].alt) * FADES + fade) * 2 + ahead;
          if (!paths.has(key)) paths.set(key, new Path2D());
          if (key !== last) paths.get(key).moveTo(x, y);
          [x, y, last] = [camera.x(line[k], aircraft), camera.y(line[k]), key];
          paths.get(key).lineTo(x, y);
        }
      }
    }
    for (const [key, path] of paths) {
      const [ahead, fade, shade] = [key % 2, (key >> 1) % FADES, Math.floor(key / 2 / FADES)];
      pen.strokeStyle = SHADES[shade];
      pen.lineWidth = ahead && stride === 1 ? 1.8 : 1;
      pen.globalAlpha = strength * (ahead ? 0.85 - 0.17 * fade : 0.34 - 0.075 * fade);
      pen.stroke(path);
    }
  }

  #drawAircraft(pen, size, marked, strength) {
    const count = this.#visible.length;
    const shape = size < 0.55 || count > MOST_WITH_LINES ? DART : AIRLINER;
    const byShade = SHADES.map(() => []);
    for (const aircraft of this.#visible) byShade[shadeOf(aircraft.alt)].push(aircraft);
    pen.globalAlpha = strength;
    byShade.forEach((group, shade) => {
      pen.fillStyle = SHADES[shade];
      for (const aircraft of group) {
        if (count > MOST_WITH_SHAPES) {
          pen.fillRect(aircraft.px - 1.1, aircraft.py - 1.1, 2.2, 2.2);
          continue;
        }
        pen.beginPath();
        addShape(pen, shape, aircraft, shape === DART ? Math.min(size, 0.5) : size);
        pen.fill();
      }
    });
    pen.globalAlpha = 1;
    for (const aircraft of this.#visible.filter(({ id }) => marked.has(id))) {
      pen.beginPath();
      addShape(pen, AIRLINER, aircraft, Math.max(size, 0.6) * 1.2);
      pen.fillStyle = marked.get(aircraft.id);
      pen.fill();
    }
  }

  /** Each label takes a free corner, beside its aircraft's line if it can, or is left out. */
  #drawLabels(pen, marked, taken, everyone, strength) {
    const isMarked = ({ id }) => marked.has(id);
    if (everyone) taken.push(...this.#visible.map(({ px, py }) => [px - 8, py - 8, 16, 16]));
    const isFree = ([x, y, w, h]) => taken.every(([a, b, c, d]) => x > a + c || a > x + w || y > b + d || b > y + h);
    const others = everyone ? this.#visible.filter((aircraft) => !isMarked(aircraft)) : [];
    for (const aircraft of [...this.#visible.filter(isMarked), ...others]) {
      const { px, py, heading, climb } = aircraft;
      const trend = Math.abs(climb) < 1.5 ? " " : climb > 0 ? "↑" : "↓";
      const facts = `${altitudeText(aircraft.alt)}${trend} ${Math.round(knots(aircraft.speed))} kt`;
      const width = facts.length * 5.2;
      const corners = [[11, -28], [11, 6], [-11 - width, 6], [-11 - width, -28]];
      const abeam = Math.floor((heading / Math.PI) * 2 + 5) % 4;
      const boxes = [0, 2, 1, 3].map((turn) => corners[(abeam + turn) % 4]).map(([x, y]) => [px + x, py + y, width, 23]);
      const box = boxes.find(isFree) ?? (isMarked(aircraft) && boxes[0]);
      if (!box) continue;
      taken.push(box);
      pen.textAlign = box[0] < px ? "right" : "left";
      const x = box[0] < px ? box[0] + width : box[0];
      pen.globalAlpha = isMarked(aircraft) ? 1 : 0.9 * strength;
      haloText(pen, nameOf(aircraft).slice(0, 12), x, box[1] + 9, `600 10.5px ${FONT}`, marked.get(aircraft.id) ?? "#cdd8ec");
      haloText(pen, facts, x, box[1] + 21, `9.5px ${FONT}`, isMarked(aircraft) ? "#cdd8ec" : "#8d9db8");
    }
    pen.globalAlpha = 1;
  }
}
