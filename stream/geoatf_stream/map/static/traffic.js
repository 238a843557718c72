// What the page knows, and where each aircraft is at this instant. Places are Web Mercator, the world being 1 by 1.

import { clamp } from "./format.js";

const GLIDE_MS = 900; // a new forecast moves its aircraft over this long, rather than at once

export function project(lat, lon) {
  const y = Math.asinh(Math.tan((clamp(lat, -86, 86) * Math.PI) / 180));
  return { x: lon / 360 + 0.5, y: 0.5 - y / (2 * Math.PI) };
}

/** [time, lat, lon, alt] points as a line that goes the short way round. */
export function toLine(points) {
  const line = points.map(([time, lat, lon, alt]) => ({ time, alt, ...project(lat, lon) }));
  for (const point of line) point.x -= Math.round(point.x - line[0].x);
  return line;
}

/** Sets the aircraft's place, heading and `next`, the first point of its line that is still ahead. */
function place(aircraft, time, wall) {
  const { line, glide } = aircraft;
  let next = 1;
  while (next < line.length - 1 && line[next].time < time) next++;
  const from = line[next - 1];
  const to = line[next];
  const share = clamp((time - from.time) / (to.time - from.time), 0, 1);
  const left = glide ? Math.max(1 - (wall - glide.wall) / GLIDE_MS, 0) ** 2 : 0;
  aircraft.next = next;
  aircraft.x = from.x + (to.x - from.x) * share + (left && glide.x * left);
  aircraft.y = from.y + (to.y - from.y) * share + (left && glide.y * left);
  aircraft.alt = from.alt + (to.alt - from.alt) * share;
  // The heading turns through each corner of the line.
  const other = share < 0.5 ? Math.max(next - 1, 1) : Math.min(next + 1, line.length - 1);
  const blend = Math.abs(share - 0.5);
  const dx = (to.x - from.x) * (1 - blend) + (line[other].x - line[other - 1].x) * blend;
  const dy = (to.y - from.y) * (1 - blend) + (line[other].y - line[other - 1].y) * blend;
  aircraft.heading = Math.atan2(dx, -dy);
}

export class Traffic {
  aircraft = new Map();
  alerts = [];
  detail = null; // the selected aircraft's whole forecast, and its dead reckoning
  selected = null;
  hovered = null;
  focusedAlert = null;
  speed = 0;
  #clock = { time: 0, wall: 0, speed: 0 };

  /** The stream's time. It stops by itself when answers stop coming. */
  time(wall = performance.now()) {
    const clock = this.#clock;
    return clock.time + (Math.min(wall - clock.wall, 4000) / 1000) * clock.speed;
  }

  take(answer) {
    const wall = performance.now();
    const shown = this.time(wall);
    // A small error is taken up by running a little faster or slower, so that nothing jerks.
    const error = answer.time - shown;
    const smooth = Math.abs(error) < 5 * Math.max(answer.speed, 1);
    const speed = smooth && answer.speed ? Math.max(answer.speed + error / 4, 0) : answer.speed;
    this.#clock = { time: smooth ? shown : answer.time, wall, speed };
    this.speed = answer.speed;

    const before = this.aircraft;
    this.aircraft = new Map(answer.unchanged.filter((id) => before.has(id)).map((id) => [id, before.get(id)]));
    for (const { points, ...aircraft } of answer.changed) {
      aircraft.line = toLine(points);
      place(aircraft, this.time(wall), wall);
      const old = before.get(aircraft.id);
      if (old && smooth) {
        place(old, shown, wall);
        aircraft.glide = { wall, x: old.x - aircraft.x - Math.round(old.x - aircraft.x), y: old.y - aircraft.y };
      }
      this.aircraft.set(aircraft.id, aircraft);
    }
    this.alerts = answer.alerts;
    this.detail = answer.selected && { ...answer.selected, reckoned: toLine(answer.selected.reckoned) };
  }

  advance(wall) {
    const time = this.time(wall);
    for (const aircraft of this.aircraft.values()) place(aircraft, time, wall);
  }

  /** The selected aircraft with its detail, once both have come. */
  get selection() {
    const aircraft = this.aircraft.get(this.selected);
    return aircraft && this.detail?.forecast.icao24 === this.selected ? { aircraft, ...this.detail } : null;
  }
}
