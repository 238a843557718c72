// Turns places into screen pixels, in step with Leaflet's panning and its zoom animation.

import { project } from "./traffic.js";

const ZOOM_MS = 250;
const EQUATOR_M = 40075017;

/** Leaflet's easing, cubic-bezier(0, 0, 0.25, 1). */
function ease(share) {
  let u = share;
  for (let step = 0.5; step > 0.001; step /= 2) u += 0.75 * (1 - u) * u * u + u ** 3 < share ? step : -step;
  return share >= 1 ? 1 : 3 * (1 - u) * u * u + u ** 3;
}

export class Camera {
  #map;
  #zooming = null;

  constructor(map) {
    this.#map = map;
    this.update(0);
    map.on("zoomanim", ({ center, zoom }) => {
      this.#zooming = { wall: performance.now(), from: { ...this }, to: this.#frame(center, zoom) };
    });
    map.on("zoomend", () => (this.#zooming = null));
  }

  #frame(center, zoom) {
    const { x: width, y: height } = this.#map.getSize();
    const { x, y } = project(center.lat, center.lng);
    const scale = 256 * 2 ** zoom;
    return { width, height, scale, left: x * scale - width / 2, top: y * scale - height / 2 };
  }

  /** Whether the view has changed. */
  update(wall) {
    let frame = this.#frame(this.#map.getCenter(), this.#map.getZoom());
    if (this.#zooming) {
      const { from, to } = this.#zooming;
      const share = ease(Math.max(wall - this.#zooming.wall, 0) / ZOOM_MS);
      frame = Object.fromEntries(Object.keys(to).map((key) => [key, from[key] + (to[key] - from[key]) * share]));
    }
    const moved = Object.keys(frame).some((key) => frame[key] !== this[key]);
    Object.assign(this, frame);
    return moved;
  }

  /** The pixel of a place, on the copy of the world where `near` is closest to the middle of the screen. */
  x(place, near = place) {
    return (place.x - Math.round(near.x - (this.left + this.width / 2) / this.scale)) * this.scale - this.left;
  }

  y(place) {
    return place.y * this.scale - this.top;
  }

  /** The pixels of a polyline, all on one copy of the world. */
  pixels(points, near = points[0]) {
    return points.map((point) => [this.x({ x: point.x - Math.round(point.x - near.x) }, near), this.y(point)]);
  }

  pixelsPerMetre(place) {
    return (this.scale / EQUATOR_M) * Math.cosh((0.5 - place.y) * 2 * Math.PI);
  }
}
