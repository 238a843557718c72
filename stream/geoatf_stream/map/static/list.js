// The list of emergencies, conflicts and zone entries.

import { $, keepRows, setText } from "./dom.js";
import { EMERGENCIES, altitudeText, countdown, feet, miles, nameOf, percent, rounded } from "./format.js";

let opened = null; // the opened warning as last seen, so that its row can stay when it ends

function describe(traffic, warning) {
  const { alert, zone, passed, stale, ended } = warning;
  const [now, tone] = [traffic.timeOf(warning), traffic.toneOf(warning)];
  const lapse = ended ? "ended" : stale || traffic.stopped ? "stale" : passed ? "passed" : null;
  const { probability } = alert ?? zone;
  const chance = lapse || probability === null || zone?.status === "inside" ? [] : [percent(probability)];
  if (zone) {
    const inside = zone.status === "inside";
    const facts = [inside ? "Inside" : "Approaching", altitudeText(zone.alt_m), ...chance];
    const time = lapse ?? (inside ? "inside" : countdown(zone.entry_time - now));
    return { tone, time, names: `${zone.callsign ?? zone.icao24} → ${zone.zone}`, facts, kind: "zone" };
  }
  const names = alert.aircraft.map((id, k) => alert.callsigns?.[k] ?? nameOf(traffic.aircraft.get(id) ?? { id }));
  const facts = [miles(alert.horizontal_m), `${rounded(feet(alert.vertical_m), 50)} ft at ${altitudeText(alert.alt_m)}`, ...chance];
  const collision = alert.severity === "collision";
  const kind = collision ? "collision" : lapse ? "separation" : alert.level;
  return { tone, time: lapse ?? countdown(alert.loss_time - now), names: names.join(" · "), facts, kind };
}

function fill(row, { tone, time, names, facts, kind }, pressed) {
  [names, time, facts.join(" · "), kind].forEach((text, part) => setText(row.children[part], text));
  Object.assign(row.dataset, { tone, kind });
  row.setAttribute("aria-pressed", pressed);
}

/** Opening a row moves the view, which reorders the list. So the opened row keeps its place among the others. */
function withOpenedInPlace(traffic) {
  const others = traffic.warnings.filter(({ id }) => id !== traffic.opened);
  const current = traffic.warnings.find(({ id }) => id === traffic.opened);
  opened = current ?? (opened?.id === traffic.opened ? { ...opened, ended: true } : null);
  const place = [...$("alerts").children].findIndex((row) => row.dataset.id === traffic.opened);
  return opened ? others.toSpliced(Math.max(place, 0), 0, opened) : others;
}

export function showList(traffic) {
  keepRows($("alerts"), withOpenedInPlace(traffic), $("alert-row"), (row, warning) => {
    fill(row, describe(traffic, warning), warning.id === traffic.opened);
  });
  keepRows($("emergencies"), traffic.emergencies, $("alert-row"), (row, aircraft) => {
    const stale = traffic.aircraft.get(aircraft.id)?.stale;
    const facts = [EMERGENCIES.get(aircraft.squawk), altitudeText(aircraft.alt)];
    const text = { names: nameOf(aircraft), time: aircraft.squawk, facts, kind: stale ? "stale" : "squawk" };
    fill(row, { ...text, tone: stale ? "past" : "alert" }, aircraft.id === traffic.selected);
  });
}
