// The cards around the map. Whatever comes from the stream is set as text, never as markup.

import { RAMP, RAMP_STEP_FT, SHADES, altitudeText, countdown, feet, knots, miles, nameOf, rounded, shadeOf } from "./format.js";
import { drawProfile } from "./profile.js";

export const $ = (id) => document.getElementById(id);

function node(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function write(texts) {
  for (const [id, text] of Object.entries(texts)) if ($(id).textContent !== text) $(id).textContent = text;
}

export function showLegend() {
  $("ramp").style.background = `linear-gradient(90deg, ${SHADES})`;
  $("ticks").append(...RAMP.map((_, k) => node("span", rounded(k * RAMP_STEP_FT) + (k === RAMP.length - 1 ? " ft" : ""))));
}

/** With no answer, the server is out of reach. */
export function showStatus(answer, shareOnScreen) {
  let [state, status] = ["lost", "Reconnecting"];
  if (answer) {
    const { total, inView, alertTotal, speed } = answer;
    write({ total: rounded(total), "in-view": rounded(inView * shareOnScreen), "alert-total": rounded(alertTotal) });
    [state, status] = ["running", speed > 1.7 ? `${rounded(speed, speed > 12 ? 5 : 1)}× speed` : "Live"];
    if (!total || !speed) [state, status] = ["waiting", total ? "Paused" : "Waiting"];
  }
  $("status").dataset.state = state;
  write({ status });
}

export function showClock(traffic) {
  const date = new Date(traffic.time() * 1000);
  write({ clock: date.getTime() > 60000 ? date.toISOString().slice(-13, -5) : "–" });
}

/** Rows are kept from one call to the next, so that a click or the keyboard's focus is never lost. */
export function showAlerts(traffic) {
  const list = $("alerts");
  const rows = new Map([...list.children].map((row) => [row.dataset.id, row]));
  traffic.alerts.forEach((alert, k) => {
    const row = rows.get(alert.id) ?? $("alert-row").content.firstElementChild.cloneNode(true);
    rows.delete(alert.id);
    const chance = alert.probability === null ? "" : ` · ${Math.round(alert.probability * 100)}%`;
    const texts = [
      alert.aircraft.map((id) => nameOf(traffic.aircraft.get(id) ?? { id })).join(" · "),
      countdown(alert.loss_time - traffic.time()),
      `${miles(alert.horizontal_m)} · ${rounded(feet(alert.vertical_m), 50)} ft · ${altitudeText(alert.alt_m)}${chance}`,
      alert.level,
    ];
    texts.forEach((text, part) => (row.children[part].textContent = text));
    Object.assign(row.dataset, { id: alert.id, level: alert.level });
    row.setAttribute("aria-pressed", alert.id === traffic.focusedAlert);
    if (list.children[k] !== row) list.insertBefore(row, list.children[k]);
  });
  for (const row of rows.values()) row.remove();
  $("no-alerts").hidden = traffic.alerts.length > 0;
}

export function showDetail(traffic) {
  const { selection } = traffic;
  $("detail").hidden = !selection;
  if (!selection) return;
  const { aircraft, forecast } = selection;
  const bounds = forecast.bound90;
  $("detail").style.setProperty("--tint", SHADES[shadeOf(aircraft.alt)]);
  write({
    callsign: nameOf(aircraft),
    identity: `${forecast.icao24} · forecast by ${forecast.model}`,
    altitude: rounded(feet(aircraft.alt), 25),
    speed: rounded(knots(forecast.speed_mps)),
    climb: rounded(feet(forecast.vertical_rate_mps) * 60, 50).replace("-", "−"),
    track: String(Math.round(forecast.track_deg) % 360).padStart(3, "0"),
  });
  drawProfile($("profile"), selection, traffic.time());
  [$("bounds").hidden, $("no-bounds").hidden] = [!bounds, !!bounds];
  const row = (k) => {
    const widths = [miles(bounds.along_m[k]), miles(bounds.cross_m[k]), `${rounded(feet(bounds.alt_m[k]), 10)} ft`];
    const texts = [`${((k + 1) * forecast.step_s) / 60} min`, ...widths.map((width) => `±${width}`)];
    return node("tr", ...texts.map((text) => node("td", text)));
  };
  $("bounds").tBodies[0].replaceChildren(...(bounds ? [3, 7, 15].map(row) : []));
}

export function showResults(found, choose) {
  const rows = (found ?? []).map((aircraft) => {
    const row = node("button", node("b", aircraft.callsign ?? aircraft.icao24), node("small", `${aircraft.icao24} · ${altitudeText(aircraft.alt_m)}`));
    row.onclick = () => choose(aircraft);
    return row;
  });
  $("results").replaceChildren(...(found?.length === 0 ? [node("small", "No aircraft matches.")] : rows));
}
