// Sets the map up, and asks the server for what is in view. The next request waits for the last answer.

import { clamp } from "./format.js";
import { $, showAlerts, showClock, showDetail, showLegend, showResults, showStatus } from "./panels.js";
import { Scope } from "./scope.js";
import { Traffic } from "./traffic.js";

const ASK_MS = 500;

export const map = L.map("map", { zoomControl: false, attributionControl: false, worldCopyJump: true, minZoom: 2 });
const linked = location.hash.slice(1).split("/").map(Number);
let framed = linked.length === 3 && linked.every(Number.isFinite);
map.setView(framed ? linked.slice(1) : [30, 10], framed ? linked[0] : 2);
L.control.zoom({ position: "bottomright" }).addTo(map);

export const traffic = new Traffic();
export const scope = new Scope($("scope"), map, traffic);
let askNow = () => {};

async function get(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

function show() {
  showClock(traffic);
  showAlerts(traffic);
  showDetail(traffic);
  scope.refresh();
}

function select(id) {
  [traffic.selected, traffic.focusedAlert] = [id, null];
  show();
  askNow();
}

function addBackground({ tiles, attribution, label, maxZoom }) {
  const options = tiles ? { className: "own-tiles" } : { tileSize: 512, zoomOffset: -1 };
  const layer = L.tileLayer(tiles ?? "tiles/{z}/{x}/{y}.svg", { maxZoom, ...options }).addTo(map);
  $("credit").textContent = tiles ? attribution : "Coasts: GSHHG · Airports: airportsdata";
  if (label) $("label").textContent = label;
  return layer;
}

/** Room for the cards that lie over the map. */
function margins() {
  return innerWidth > 760 ? { paddingTopLeft: [340, 30], paddingBottomRight: [30, 30] } : { paddingTopLeft: [0, 150] };
}

async function keepAsking() {
  let [background, cursor, framedTotal, lost] = [null, null, 0, false];
  for (;;) {
    const began = performance.now();
    const asked = new Promise((resolve) => (askNow = resolve));
    try {
      background ??= addBackground(await get("api/settings"));
      // The margin brings in aircraft whose paths reach into the view.
      const view = map.getBounds().pad(0.1);
      const box = [view.getWest() - 0.5, view.getSouth() - 0.5, view.getEast() + 0.5, view.getNorth() + 0.5];
      const request = { box, cursor, selected: traffic.selected, home: !framed };
      const answer = await get("api/view", { method: "POST", body: JSON.stringify(request) });
      if (lost) background.redraw(); // tiles may have failed too
      [cursor, lost] = [answer.cursor, false];
      traffic.take(answer);
      // Until the user takes over, the view follows the traffic as it first fills in.
      if (answer.home && !framed && answer.total > 2 * framedTotal) {
        const [west, south, east, north] = answer.home;
        framedTotal = answer.total;
        map.fitBounds([[south, west], [north, east]], { maxZoom: 9, animate: false, ...margins() });
      }
      showStatus(answer, scope.shareOnScreen);
      show();
    } catch (error) {
      console.warn(error);
      showStatus(null);
      lost = true;
    }
    // The longer an answer takes, the less often one is asked for.
    const pause = document.hidden ? 10 * ASK_MS : clamp(5 * (performance.now() - began), ASK_MS, 4 * ASK_MS);
    setTimeout(askNow, pause);
    await asked;
  }
}

function choose({ icao24, lat, lon }) {
  $("search").value = "";
  showResults(null);
  map.setView([lat, lon], Math.max(map.getZoom(), 9));
  select(icao24);
}

async function search() {
  const text = $("search").value.trim();
  const found = text ? await get(`api/search?q=${encodeURIComponent(text)}`).catch(() => null) : null;
  if (text !== $("search").value.trim()) return null;
  showResults(found, choose);
  return found;
}

for (const name of ["pointerdown", "wheel", "keydown"]) addEventListener(name, () => (framed = true), { capture: true });
map.on("moveend", () => {
  const { lat, lng } = map.getCenter();
  if (framed) history.replaceState(null, "", `#${map.getZoom()}/${lat.toFixed(3)}/${lng.toFixed(3)}`);
  askNow();
});
map.on("click", ({ containerPoint, latlng }) => {
  select(scope.pick(containerPoint));
  if (traffic.selected && innerWidth > 760) map.panInside(latlng, { paddingBottomRight: [460, 0] }); // clear of its card
});
map.on("mousemove", (event) => {
  const hovered = scope.pick(event.containerPoint);
  if (hovered !== traffic.hovered) scope.refresh();
  traffic.hovered = hovered;
  $("map").classList.toggle("pointing", hovered !== null);
});
$("alerts").onclick = ({ target }) => {
  const alert = traffic.alerts.find(({ id }) => id === target.closest(".alert")?.dataset.id);
  traffic.focusedAlert = alert && alert.id !== traffic.focusedAlert ? alert.id : null;
  if (traffic.focusedAlert) map.setView([alert.lat, alert.lon], Math.max(map.getZoom(), 9));
  show();
};
$("close").onclick = () => select(null);
$("search").oninput = search;
$("search").onkeydown = async ({ key }) => {
  const found = key === "Enter" && (await search());
  if (found?.length) choose(found[0]);
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") select(null);
  if (event.key === "/" && event.target !== $("search")) {
    event.preventDefault();
    $("search").focus();
  }
});
document.addEventListener("visibilitychange", () => askNow());

showLegend();
keepAsking();
