// What is drawn for the selected aircraft, a conflict, a zone and an emergency.

import { NAUTICAL_MILE_M, SHADES, TONES, countdown, miles, percent, rounded, shadeOf } from "./format.js";
import { project } from "./traffic.js";

const [TEXT, EARLIER, ZONE] = ["#e6edf9", "#ff9fd6", "#9db4e0"];
const RING_NM = { collision: 0.33, separation: 2.5 };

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

export function drawSelection(pen, camera, labels, { aircraft, forecast, reckoned, alternatives, earlier }) {
  const colour = aircraft.stale ? TONES.past : SHADES[shadeOf(aircraft.alt)];
  const pixels = (points) => camera.pixels(points, aircraft);
  const here = [aircraft.px, aircraft.py];
  const path = pixels(aircraft.points.filter(({ time }) => time >= forecast.time));
  if (forecast.bound90) drawBounds(pen, path, forecast.bound90, camera.pixelsPerMetre(aircraft), colour);
  stroke(pen, pixels(reckoned), TEXT, 1.2, 0.6, [3, 5]);
  stroke(pen, [...pixels(aircraft.points.slice(0, aircraft.next)), here], TEXT, 1.8, 0.75);
  for (const { points } of earlier) {
    const flown = pixels(points);
    stroke(pen, flown, EARLIER, 1.1, 0.75);
    disc(pen, ...flown[0], 1.8, EARLIER);
    disc(pen, ...flown.at(-1), 2.6, "#090f1b");
    pen.stroke();
  }
  const style = { colour, size: 11, weight: 600, urgent: true };
  const rest = 1 - alternatives.reduce((sum, { probability }) => sum + probability, 0);
  if (alternatives.length) labels.beside(percent(rest), path.at(-1), { ...style, colour: "#fff" });
  for (const { points, probability } of alternatives) {
    const other = pixels(points);
    stroke(pen, other, colour, 1 + 3 * probability, 0.5 + probability, [7, 4]);
    disc(pen, ...other.at(-1), 2.4, colour);
    labels.beside(percent(probability), other.at(-1), { ...style, urgent: false });
  }
  stroke(pen, [here, ...pixels(aircraft.points.slice(aircraft.next))], colour, 2.6);
  disc(pen, ...here, 17, colour, 0.18);
  for (let k = 4; k < path.length; k += 4) {
    const [[x, y], [lastX, lastY]] = [path[k], path[k - 4]];
    disc(pen, x, y, 2.6, "#fff");
    if (Math.hypot(x - lastX, y - lastY) > 30) labels.beside(`${(k * forecast.step_s) / 60} min`, path[k], { colour: TEXT, gap: 8 });
  }
}

function drawPathUntil(pen, camera, aircraft, until, colour) {
  const ahead = aircraft.points.slice(aircraft.next).filter(({ time }) => time < until + 8);
  const pixels = camera.pixels([aircraft, ...ahead]);
  stroke(pen, pixels, colour, 7, 0.14);
  stroke(pen, pixels, colour, 2);
}

/** The paths up to the closest point or the zone. A conflict has a ring there, and a collision risk a cross in it. */
export function drawWarning(pen, camera, labels, traffic, warning, labelled) {
  const [{ alert, zone }, tone, concerned] = [warning, traffic.toneOf(warning), traffic.aircraftOf(warning)];
  const colour = TONES[tone];
  for (const aircraft of tone === "past" ? [] : concerned) {
    drawPathUntil(pen, camera, aircraft, alert?.closest_time ?? zone.entry_time, colour);
  }
  if (!alert || warning.passed) return;
  const [spot, severity] = [project(alert.lat, alert.lon), alert.severity ?? "separation"];
  const [x, y] = [camera.x(spot), camera.y(spot)];
  const radius = Math.max(RING_NM[severity] * NAUTICAL_MILE_M * camera.pixelsPerMetre(spot), severity === "collision" ? 9 : 6);
  disc(pen, x, y, radius, colour, severity === "collision" ? 0.3 : 0.16);
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.2, globalAlpha: 0.9 });
  pen.stroke();
  if (severity === "collision") for (const dx of [-4, 4]) stroke(pen, [[x - dx, y - 4], [x + dx, y + 4]], "#fff", 1.8);
  else disc(pen, x, y, 2, colour);
  labels.keepFree([x - radius, y - radius, 2 * radius, 2 * radius]);
  if (!labelled) return;
  const left = alert.closest_time - traffic.timeOf(warning);
  const when = tone === "past" ? "" : ` ${left > 0 ? "in " : ""}${countdown(left)}`;
  const sides = concerned.reduce((sum, aircraft) => sum + aircraft.py - y, 0) < 0 ? "below above right left" : "above below right left";
  const text = `${severity === "collision" ? "collision risk," : "closest"} ${miles(alert.horizontal_m)}${when}`;
  labels.beside(text, [x, y], { colour, size: 11, weight: 600, gap: radius + 4, sides, urgent: warning.id === traffic.opened });
}

function heightsOf({ floor_ft, ceiling_ft, reference }) {
  if (floor_ft === null && ceiling_ft === null) return "at any height";
  const [floor, ceiling] = [rounded(floor_ft), rounded(ceiling_ft)];
  const span = ceiling_ft === null ? `from ${floor}` : floor_ft === null ? `up to ${ceiling}` : `${floor}–${ceiling}`;
  return `${span} ft ${{ sea: "above the sea", field: "above the field", standard: "pressure altitude" }[reference]}`;
}

/** `tone` is that of the zone's most pressing event, if it has one. */
export function drawZone(pen, camera, labels, zone, tone) {
  const [colour, outline] = [TONES[tone] ?? ZONE, new Path2D()];
  const rings = zone.rings.map((ring) => camera.pixels(ring, zone.rings[0][0]));
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const ring of rings) {
    ring.forEach(([x, y], k) => {
      outline[k ? "lineTo" : "moveTo"](x, y);
      [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
    });
  }
  if (right < 0 || bottom < 0 || left > camera.width || top > camera.height) return;
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1.2, globalAlpha: tone ? 0.13 : 0.07 });
  pen.fill(outline, "evenodd");
  pen.globalAlpha = 0.7;
  pen.stroke(outline);
  if (right - left < 24) return;
  labels.beside(zone.name.slice(0, 40), [(left + right) / 2, top], { colour, size: 10.5, weight: 600, gap: 3, sides: "above below" });
  if (right - left > 60) labels.beside(heightsOf(zone), [(left + right) / 2, bottom], { colour, gap: 3, sides: "below", alpha: 0.8 });
}

export function drawEmergency(pen, { px, py, stale }) {
  const colour = stale ? TONES.past : TONES.alert;
  for (const radius of [20, 14]) {
    disc(pen, px, py, radius, colour, 0.12);
    Object.assign(pen, { strokeStyle: colour, lineWidth: radius === 14 ? 1.8 : 1, globalAlpha: radius === 14 ? 1 : 0.5 });
    pen.stroke();
  }
}
