// Draws all the traffic on one canvas. Paths are gathered by colour, so thousands of aircraft take a few dozen strokes.

import { Camera } from "./camera.js";
import { EMERGENCIES, SHADES, TONES, clamp, shadeOf } from "./format.js";
import { Labels } from "./labels.js";
import { drawEmergency, drawSelection, drawWarning, drawZone } from "./marks.js";
import { DART, fillShape, shapeOf } from "./shapes.js";

const MOST_WITH_SHAPES = 2500;
const MOST_WITH_PATHS = 1200;
const MOST_WITH_LABELS = 150;
const MOST_MARKED_WITH_TEXT = 12;
const FADES = 4;
const STALE_STRENGTH = 0.35;

export class Scope {
  onScreen = []; // the aircraft
  texts = []; // the labels of the last frame
  clock = null; // what the header shows
  #canvas;
  #traffic;
  #drawn = 0;
  #outdated = true;

  constructor(canvas, map, traffic) {
    this.#canvas = canvas;
    this.#traffic = traffic;
    this.camera = new Camera(map);
    const frame = (wall) => {
      requestAnimationFrame(frame);
      // Zoomed out, an aircraft takes seconds to cross a pixel, and most frames need no drawing.
      const flownS = traffic.stopped ? 0 : ((wall - this.#drawn) / 1000) * traffic.fastest;
      if (this.camera.update(wall) || this.#outdated || flownS * 400 * this.camera.pixelsPerMetre({ y: 0.5 }) > 0.05) this.draw(wall);
    };
    requestAnimationFrame(frame);
  }

  /** Brings every aircraft's place up to date, and has the next frame drawn. */
  refresh() {
    this.camera.update(performance.now());
    this.#place(performance.now());
    this.#outdated = true;
  }

  /** The id of the aircraft under a pointer, or null. */
  pick({ x, y }) {
    let [best, least] = [null, matchMedia("(pointer: coarse)").matches ? 26 : 18];
    for (const { id, px, py } of this.onScreen) {
      const distance = Math.hypot(px - x, py - y);
      if (distance < least) [best, least] = [id, distance];
    }
    return best;
  }

  #place(wall) {
    const [camera, all] = [this.camera, [...this.#traffic.aircraft.values()]];
    this.#traffic.advance(wall);
    for (const aircraft of all) [aircraft.px, aircraft.py] = [camera.x(aircraft), camera.y(aircraft)];
    this.onScreen = all.filter(({ px, py }) => px >= 0 && px <= camera.width && py >= 0 && py <= camera.height);
    return all;
  }

  draw(wall) {
    const [camera, traffic, pen, labels] = [this.camera, this.#traffic, this.#clear(), new Labels()];
    [this.#drawn, this.#outdated] = [wall, false];
    const all = this.#place(wall);
    const zoom = Math.log2(camera.scale / 256);
    const opened = traffic.warnings.find(({ id }) => id === traffic.opened);
    const selection = traffic.selection?.gone ? null : traffic.selection;
    const strength = opened ? 0.45 : selection ? 0.7 : 1;
    const labelAll = zoom > 6.2 && this.onScreen.length <= MOST_WITH_LABELS;
    const warnings = opened ? [opened] : traffic.warnings.toReversed(); // the most pressing is drawn last

    const marked = new Map();
    for (const warning of zoom > 4.5 || opened ? warnings : []) {
      for (const { id } of traffic.aircraftOf(warning)) marked.set(id, TONES[traffic.toneOf(warning)]);
    }
    const emergencies = all.filter(({ squawk }) => EMERGENCIES.has(squawk));
    for (const { id, stale } of emergencies) marked.set(id, stale ? TONES.past : TONES.alert);
    for (const id of [traffic.hovered, traffic.selected]) marked.set(id, marked.get(id) ?? "#fff");
    const isMarked = ({ id }) => marked.has(id);
    for (const { px, py } of labelAll ? this.onScreen : []) labels.keepFree([px - 8, py - 8, 16, 16]);

    for (const zone of traffic.zones) {
      const event = traffic.warnings.find((each) => each.zone?.zone === zone.name);
      drawZone(pen, camera, labels, zone, event && traffic.toneOf(event));
    }
    if (zoom > 4.5 && all.length <= MOST_WITH_PATHS) {
      const others = all.filter((aircraft) => aircraft !== selection?.aircraft);
      this.#drawPaths(pen, others.filter(({ stale }) => !stale), strength, labelAll && !selection && !opened);
      this.#drawPaths(pen, others.filter(({ stale }) => stale), strength * STALE_STRENGTH, false);
    }
    for (const aircraft of this.onScreen.filter(isMarked)) labels.aircraft(aircraft, this.clock, marked.get(aircraft.id), 1);
    const labelWarnings = opened || (zoom > 6.5 && this.onScreen.filter(isMarked).length <= MOST_MARKED_WITH_TEXT);
    for (const warning of warnings) drawWarning(pen, camera, labels, traffic, warning, labelWarnings);
    if (selection) drawSelection(pen, camera, labels, selection);
    for (const aircraft of emergencies) drawEmergency(pen, aircraft);
    this.#drawAircraft(pen, clamp(0.13 * zoom - 0.1, 0.3, 1.05), marked, strength);
    for (const aircraft of labelAll ? this.onScreen.filter((each) => !isMarked(each)) : []) {
      labels.aircraft(aircraft, this.clock, null, (aircraft.stale ? 0.65 : 0.9) * strength);
    }
    this.texts = labels.draw(pen);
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

  /** Trails are thin and fade into the past. Forecasts are thick and fade into the future. Alternatives are dashed. */
  #drawPaths(pen, all, strength, withAlternatives) {
    const [camera, groups] = [this.camera, new Map()];
    const stride = all.length > 300 ? 4 : 1;
    for (const aircraft of all) {
      const { points, next, now } = aircraft;
      for (const ahead of [0, 1]) {
        let [x, y, last] = [aircraft.px, aircraft.py, null];
        const way = ahead ? stride : -stride;
        for (let k = ahead ? next + stride - 1 : next - stride; k >= 0 && k < points.length; k += way) {
          const fade = Math.min(Math.floor((Math.abs(points[k].time - now) / 240) * FADES), FADES - 1);
          const shade = shadeOf(points[k].alt);
          const key = (shade * FADES + fade) * 2 + ahead;
          if (!groups.has(key)) groups.set(key, { shade, fade, ahead, path: new Path2D() });
          const { path } = groups.get(key);
          if (path !== last) path.moveTo(x, y);
          [x, y, last] = [camera.x(points[k], aircraft), camera.y(points[k]), path];
          path.lineTo(x, y);
        }
      }
    }
    for (const { shade, fade, ahead, path } of groups.values()) {
      pen.strokeStyle = SHADES[shade];
      pen.lineWidth = ahead && stride === 1 ? 1.8 : 1;
      pen.globalAlpha = strength * (ahead ? 0.85 - 0.17 * fade : 0.34 - 0.075 * fade);
      pen.stroke(path);
    }
    pen.setLineDash([4, 4]);
    for (const aircraft of withAlternatives ? all : []) {
      Object.assign(pen, { strokeStyle: SHADES[shadeOf(aircraft.alt)], lineWidth: 1, globalAlpha: 0.35 * strength });
      for (const points of aircraft.others) {
        pen.beginPath();
        for (const [x, y] of camera.pixels(points.filter(({ time }) => time > aircraft.now), aircraft)) pen.lineTo(x, y);
        pen.stroke();
      }
    }
    pen.setLineDash([]);
  }

  #drawAircraft(pen, size, marked, strength) {
    const count = this.onScreen.length;
    const plain = size < 0.55 || count > MOST_WITH_PATHS;
    const byShade = SHADES.map(() => []);
    for (const aircraft of this.onScreen) if (!marked.has(aircraft.id)) byShade[shadeOf(aircraft.alt)].push(aircraft);
    byShade.forEach((group, shade) => {
      pen.fillStyle = SHADES[shade];
      for (const aircraft of group) {
        pen.globalAlpha = aircraft.stale ? STALE_STRENGTH : strength;
        if (count > MOST_WITH_SHAPES) pen.fillRect(aircraft.px - 1.1, aircraft.py - 1.1, 2.2, 2.2);
        else if (plain) fillShape(pen, DART, aircraft, Math.min(size, 0.5));
        else fillShape(pen, shapeOf(aircraft), aircraft, size);
      }
    });
    for (const aircraft of this.onScreen.filter(({ id }) => marked.has(id))) {
      Object.assign(pen, { fillStyle: marked.get(aircraft.id), globalAlpha: aircraft.stale ? 0.55 : 1 });
      fillShape(pen, shapeOf(aircraft), aircraft, Math.max(size, 0.6) * 1.2);
    }
  }
}
