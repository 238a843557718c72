// What the page knows, and where each aircraft is at this instant. Places are Web Mercator, the world being 1 by 1.
// Each aircraft has its own clock, since sources differ in time and speed. `wall` is the browser's, in milliseconds.

import { clamp } from "./format.js";

const GLIDE_MS = 900; // a new forecast moves its aircraft over this long, rather than at once
const MOST_AHEAD_S = 30; // an aircraft is never moved further than this past its last report

export function project(lat, lon) {
  const y = Math.asinh(Math.tan((clamp(lat, -86, 86) * Math.PI) / 180));
  return { x: lon / 360 + 0.5, y: 0.5 - y / (2 * Math.PI) };
}

/** The inverse of `project`, as [lat, lon]. */
export function placeOf({ x, y }) {
  return [(Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI, (x - 0.5) * 360];
}

/** [time, lat, lon, alt] points as a polyline that goes the short way round. */
export function toPolyline(points) {
  const polyline = points.map(([time, lat, lon, alt]) => ({ time, alt, ...project(lat, lon) }));
  for (const point of polyline) point.x -= Math.round(point.x - polyline[0].x);
  return polyline;
}

/** Sets the aircraft's place, heading and `next`, the first of its points that is still ahead. */
function place(aircraft, time, wall) {
  const { points, glide } = aircraft;
  let next = 1;
  while (next < points.length - 1 && points[next].time < time) next++;
  const from = points[next - 1];
  const to = points[next];
  const share = clamp((time - from.time) / (to.time - from.time), 0, 1);
  const left = glide ? Math.max(1 - (wall - glide.wall) / GLIDE_MS, 0) ** 2 : 0;
  aircraft.next = next;
  aircraft.x = from.x + (to.x - from.x) * share + (left && glide.x * left);
  aircraft.y = from.y + (to.y - from.y) * share + (left && glide.y * left);
  aircraft.alt = from.alt + (to.alt - from.alt) * share;
  // The heading turns through each corner.
  const other = share < 0.5 ? Math.max(next - 1, 1) : Math.min(next + 1, points.length - 1);
  const blend = Math.abs(share - 0.5);
  const dx = (to.x - from.x) * (1 - blend) + (points[other].x - points[other - 1].x) * blend;
  const dy = (to.y - from.y) * (1 - blend) + (points[other].y - points[other - 1].y) * blend;
  aircraft.heading = Math.atan2(dx, -dy);
}

export class Traffic {
  aircraft = new Map();
  warnings = [];
  emergencies = [];
  zones = [];
  selected = null; // an address
  hovered = null;
  opened = null; // the id of a warning
  stopped = true; // nothing is arriving, so nothing moves and everything is stale
  fastest = 0;
  #detail = null;
  #answered = 0;

  take(answer) {
    const wall = (this.#answered = performance.now());
    const before = this.aircraft;
    this.aircraft = new Map(answer.unchanged.filter((id) => before.has(id)).map((id) => [id, before.get(id)]));
    for (const aircraft of answer.changed) {
      const old = before.get(aircraft.id);
      aircraft.points = toPolyline(aircraft.points);
      aircraft.others = aircraft.others.map(toPolyline);
      aircraft.heard = wall - 1000 * aircraft.age;
      aircraft.now = old?.time === aircraft.time ? old.now : aircraft.time;
      this.#advance(aircraft, wall);
      if (old?.time === aircraft.time) aircraft.glide = old.glide;
      else if (old && !this.stopped && Math.abs(old.time - aircraft.time) <= 2 * MOST_AHEAD_S) {
        this.#advance(old, wall);
        aircraft.glide = { wall, x: old.x - aircraft.x - Math.round(old.x - aircraft.x), y: old.y - aircraft.y };
      }
      this.aircraft.set(aircraft.id, aircraft);
    }
    this.fastest = Math.max(0, ...[...this.aircraft.values()].map(({ rate }) => rate));
    this.warnings = answer.warnings.map((each) => ({ ...each, id: (each.alert ?? each.zone).id }));
    this.emergencies = answer.emergencies;
    if (answer.zones) {
      const toRing = (ring) => toPolyline(ring.map(([lon, lat]) => [0, lat, lon, 0]));
      this.zones = answer.zones.map((zone) => ({ ...zone, rings: zone.polygons.flat().map(toRing) }));
    }
    if (answer.selected) {
      const { forecast, reckoned, alternatives, earlier } = answer.selected;
      const projected = (each) => ({ ...each, points: toPolyline(each.points) });
      this.#detail = {
        aircraft: this.aircraft.get(forecast.icao24),
        forecast,
        reckoned: toPolyline(reckoned),
        alternatives: alternatives.map(projected),
        earlier: earlier.map(projected),
      };
    }
  }

  #advance(aircraft, wall) {
    aircraft.age = Math.max(wall - aircraft.heard, 0) / 1000;
    aircraft.stale = this.stopped || aircraft.age > aircraft.staleAfter;
    if (!aircraft.stale) {
      aircraft.now = Math.max(aircraft.now, aircraft.time + Math.min(aircraft.age * aircraft.rate, MOST_AHEAD_S));
    }
    place(aircraft, aircraft.now, this.stopped ? Infinity : wall);
  }

  advance(wall) {
    for (const aircraft of this.aircraft.values()) this.#advance(aircraft, wall);
    if (this.selection?.gone) this.#advance(this.selection.aircraft, wall);
  }

  /** A warning's time, by the clock of its own aircraft. */
  timeOf(warning) {
    const rate = this.aircraftOf(warning)[0]?.rate ?? 1;
    return warning.now + (this.stopped ? 0 : Math.min((performance.now() - this.#answered) / 1000, 0.5) * rate);
  }

  aircraftOf({ alert, zone }) {
    return (alert?.aircraft ?? [zone.icao24]).map((id) => this.aircraft.get(id)).filter(Boolean);
  }

  /** A key of `TONES`. */
  toneOf({ alert, zone, passed, stale, ended }) {
    if (passed || stale || ended || this.stopped) return "past";
    return alert ? alert.level : zone.status === "inside" ? "alert" : "advisory";
  }

  /** The selected aircraft with its detail, once that has come. It is kept as `gone` when the server forgets it. */
  get selection() {
    if (this.#detail?.forecast.icao24 !== this.selected) return null;
    return { ...this.#detail, gone: !this.aircraft.has(this.selected) };
  }
}
