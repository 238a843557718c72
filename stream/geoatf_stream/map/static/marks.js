// What is drawn for the selected aircraft and for a conflict.

import { LEVEL_COLOURS, NAUTICAL_MILE_M, SHADES, countdown, miles, shadeOf } from "./format.js";
import { project } from "./traffic.js";

export const FONT = "Inter, system-ui, sans-serif";

export function haloText(pen, text, x, y, font, colour) {
  Object.assign(pen, { font, fillStyle: colour, strokeStyle: "rgb(9 15 27 / 75%)", lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function stroke(pen, pixels, strokeStyle, lineWidth, globalAlpha = 1, dashes = []) {
  Object.assign(pen, { strokeStyle, lineWidth, globalAlpha });
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const [x, y] of pixels) pen.lineTo(x, y);
  pen.stroke();
  pen.setLineDash([]);
}

function disc(pen, x, y, radius, fillStyle, globalAlpha = 1) {
  Object.assign(pen, { fillStyle, globalAlpha });
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** An ellipse at every step, and a band that joins their sides. They are filled as one shape. */
function drawBounds(pen, pixels, { along_m, cross_m }, perMetre, colour) {
  const [region, minutes] = [new Path2D(), new Path2D()];
  let sides = [pixels[0], pixels[0]];
  pixels.slice(1).forEach(([x, y], k) => {
    const course = Math.atan2(y - pixels[k][1], x - pixels[k][0]);
    const [along, cross] = [Math.abs(along_m[k] * perMetre), Math.abs(cross_m[k] * perMetre)];
    const [dx, dy] = [Math.sin(course) * cross, -Math.cos(course) * cross];
    const step = new Path2D();
    step.ellipse(x, y, along, cross, course, 0, 2 * Math.PI);
    region.addPath(step);
    if (k % 4 === 3) minutes.addPath(step);
    region.moveTo(...sides[1]);
    for (const corner of [sides[0], [x + dx, y + dy], [x - dx, y - dy]]) region.lineTo(...corner);
    sides = [[x + dx, y + dy], [x - dx, y - dy]];
  });
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1, globalAlpha: 0.16 });
  pen.fill(region);
  pen.globalAlpha = 0.4;
  pen.stroke(minutes);
}

export function drawSelection(pen, camera, { aircraft, forecast, reckoned }) {
  const toPixel = (point) => [camera.x(point), camera.y(point)];
  const along = (line) => line.map((point) => [camera.x(point, aircraft), camera.y(point)]);
  const [colour, here] = [SHADES[shadeOf(aircraft.alt)], toPixel(aircraft)];
  const path = along(aircraft.line.filter(({ time }) => time >= forecast.time));
  if (forecast.bound90) drawBounds(pen, path, forecast.bound90, camera.pixelsPerMetre(aircraft), colour);
  stroke(pen, reckoned.map((point) => [camera.x(point, reckoned[0]), camera.y(point)]), "#e6edf9", 1.2, 0.7, [3, 5]);
  stroke(pen, [...along(aircraft.line.slice(0, aircraft.next)), here], colour, 1.5, 0.5);
  stroke(pen, [here, ...along(aircraft.line.slice(aircraft.next))], colour, 2.6);
  disc(pen, ...here, 17, colour, 0.18);
  pen.textAlign = "left";
  for (let k = 4; k < path.length; k += 4) {
    const [[x, y], [lastX, lastY]] = [path[k], path[k - 4]];
    disc(pen, x, y, 2.6, "#fff");
    const text = `${(k * forecast.step_s) / 60} min`;
    if (Math.hypot(x - lastX, y - lastY) > 30) haloText(pen, text, x + 7, y - 5, `9.5px ${FONT}`, "#e6edf9");
  }
}

/** Both paths up to the closest point, and a ring there. Gives the boxes that other labels must keep off. */
export function drawConflict(pen, camera, traffic, alert, labelled) {
  const [colour, spot] = [LEVEL_COLOURS[alert.level], project(alert.lat, alert.lon)];
  const [x, y] = [camera.x(spot), camera.y(spot)];
  const pair = alert.aircraft.map((id) => traffic.aircraft.get(id)).filter(Boolean);
  for (const aircraft of pair) {
    const ahead = aircraft.line.slice(aircraft.next).filter(({ time }) => time < alert.closest_time + 8);
    const pixels = [aircraft, ...ahead].map((point) => [camera.x(point, aircraft), camera.y(point)]);
    stroke(pen, pixels, colour, 7, 0.14);
    stroke(pen, pixels, colour, 2);
  }
  const radius = Math.max(2.5 * NAUTICAL_MILE_M * camera.pixelsPerMetre(spot), 6);
  disc(pen, x, y, radius, colour, 0.16);
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.2, globalAlpha: 0.9 });
  pen.stroke();
  disc(pen, x, y, 2, colour);
  if (!labelled) return [];
  const left = alert.closest_time - traffic.time();
  pen.textAlign = "center";
  const text = `closest ${miles(alert.horizontal_m)} ${left > 0 ? "in " : ""}${countdown(left)}`;
  const below = pair.reduce((sum, aircraft) => sum + aircraft.py - y, 0) < 0;
  const baseline = below ? y + radius + 14 : y - radius - 7;
  haloText(pen, text, x, baseline, `600 11px ${FONT}`, colour);
  return [[x - 64, baseline - 11, 128, 14], [x - radius, y - radius, 2 * radius, 2 * radius]];
}
