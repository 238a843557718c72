// The selected aircraft's card.

import { $, fillTable, write } from "./dom.js";
import {
  CATEGORIES, EMERGENCIES, SHADES, TONES, altitudeText, dateText, duration, feet, knots, miles, nameOf, percent, rounded,
  shadeOf, signed, timeText,
} from "./format.js";
import { drawProfile } from "./profile.js";

const POSITION_SOURCES = { mlat: "Multilateration", tisb: "TIS-B" };

const degrees = (value) => String(((Math.round(value) % 360) + 360) % 360).padStart(3, "0");

/** Where a path leads, in a pilot's words. The turn is added up leg by leg, since it may be more than half a circle. */
function wayOf(points, trackDeg) {
  let course = trackDeg;
  points.slice(1).forEach((to, k) => {
    const leg = (Math.atan2(to.x - points[k].x, points[k].y - to.y) * 180) / Math.PI;
    course += leg - course - 360 * Math.round((leg - course) / 360);
  });
  const turn = course - trackDeg;
  return Math.abs(turn) < 4 ? "Straight on" : `${turn > 0 ? "Right" : "Left"} to ${degrees(course)}°`;
}

const lengthOf = (points) => points.slice(1).reduce((sum, to, k) => sum + Math.hypot(to.x - points[k].x, to.y - points[k].y), 0);

function showWays({ aircraft, forecast, alternatives }) {
  const best = aircraft.points.filter(({ time }) => time >= forecast.time);
  const rest = 1 - alternatives.reduce((sum, { probability }) => sum + probability, 0);
  const pace = (share) => (share > 1.02 ? ", faster" : share < 0.98 ? ", slower" : "");
  const row = ({ points, probability }, k) => [
    wayOf(points, forecast.track_deg) + (k ? pace(lengthOf(points) / lengthOf(best)) : " (forecast)"),
    altitudeText(points.at(-1).alt),
    percent(probability),
  ];
  $("ways").hidden = !alternatives.length;
  fillTable($("ways"), [{ points: best, probability: rest }, ...alternatives].map(row));
}

function showBounds({ bound90, step_s }) {
  const row = (k) => {
    const widths = [miles(bound90.along_m[k]), miles(bound90.cross_m[k]), `${rounded(feet(bound90.alt_m[k]), 10)} ft`];
    return [`${((k + 1) * step_s) / 60} min`, ...widths.map((width) => `±${width}`)];
  };
  [$("bounds").hidden, $("no-bounds").hidden] = [!bound90, !!bound90];
  fillTable($("bounds"), bound90 ? [3, 7, 15].map(row) : []);
}

function showEarlier(earlier) {
  const row = ({ ago, error, altError, reckonedError }) => [
    `${Math.floor(Math.round(ago) / 60)}:${String(Math.round(ago) % 60).padStart(2, "0")} ago`,
    miles(error),
    `${signed(feet(altError), 10)} ft`,
    miles(reckonedError),
  ];
  $("earlier").hidden = !earlier.length;
  fillTable($("earlier"), earlier.map(row));
}

export function showCard({ selection }) {
  $("detail").hidden = !selection;
  document.body.classList.toggle("with-card", !!selection);
  if (!selection) return;
  const { aircraft, forecast, gone } = selection;
  const stale = gone || aircraft.stale;
  const kinds = [CATEGORIES.get(forecast.category) ?? forecast.category, POSITION_SOURCES[forecast.position_source]];
  $("detail").style.setProperty("--tint", stale ? TONES.past : SHADES[shadeOf(aircraft.alt)]);
  write({
    callsign: nameOf(aircraft),
    identity: [forecast.icao24, ...kinds].filter(Boolean).join(" · "),
    emergency: EMERGENCIES.has(forecast.squawk) ? `Squawk ${forecast.squawk}: ${EMERGENCIES.get(forecast.squawk)}` : "",
    age: stale ? `${gone ? "No longer heard" : "Stale"}: this forecast came ${duration(aircraft.age)} ago.` : "",
    altitude: rounded(feet(aircraft.alt), 25),
    speed: rounded(knots(forecast.speed_mps)),
    climb: signed(feet(forecast.vertical_rate_mps) * 60, 50),
    track: degrees(forecast.track_deg),
    squawk: forecast.squawk ?? "–",
    selected: forecast.selected_alt_m === null ? "–" : altitudeText(forecast.selected_alt_m),
    made: `By ${forecast.model}, at ${timeText(forecast.time)} UTC on ${dateText(forecast.time)}`,
  });
  drawProfile($("profile"), selection);
  showWays(selection);
  showBounds(forecast);
  showEarlier(selection.earlier);
}
