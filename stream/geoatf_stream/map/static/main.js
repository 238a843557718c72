// Sets the map up, and joins the server's answers and the user's actions to what is shown.

import { showCard } from "./card.js";
import { $, node, write } from "./dom.js";
import { RAMP, RAMP_STEP_FT, SHADES, rounded } from "./format.js";
import { frame, readLink, uncover, writeLink } from "./framing.js";
import { showList } from "./list.js";
import { Scope } from "./scope.js";
import { Search } from "./search.js";
import { Server } from "./server.js";
import { isArriving, showStatus } from "./status.js";
import { Traffic, placeOf } from "./traffic.js";

const SHOW_MS = 500; // ages go on, and a hung server is noticed, even when no answer comes

const linked = readLink();
export const map = L.map("map", { zoomControl: false, attributionControl: false, worldCopyJump: true, minZoom: 2, maxZoom: 14 });
map.setView(linked?.centre ?? [30, 10], linked?.zoom ?? 2);
export const traffic = new Traffic();
export const scope = new Scope($("scope"), map, traffic);
const server = new Server();
const search = new Search(() => server.askNow(), goTo);

let untouched = !linked || history.state?.untouched === true; // until the user takes over, the view goes to the traffic
let framedTotal = 0; // how many aircraft there were when it last did
let wantsHome = false;
let onSelection = null; // moves the view once the selected aircraft's card is up, and its size is known
let [settings, tiles, cursor] = [null, null, null];

function show() {
  traffic.stopped = server.lost || !isArriving(server.answer?.status);
  scope.refresh();
  showStatus(server, settings?.label, scope.onScreen);
  search.show(server.lost);
  showList(traffic);
  showCard(traffic);
  if (onSelection && traffic.selection) {
    const move = onSelection;
    onSelection = null;
    move(traffic.selection);
  }
}

function select(id, move = null) {
  [traffic.selected, traffic.opened, onSelection] = [id, null, move];
  writeLink(map, id, untouched);
  show();
  server.askNow();
}

function frameSelection({ aircraft, alternatives }) {
  const points = [aircraft, ...aircraft.points.slice(aircraft.next), ...alternatives.flatMap((each) => each.points)];
  frame(map, points.map(placeOf), 10);
}

function goTo({ id }) {
  select(id, frameSelection);
}

/** The aircraft comes last, so it wins where its whole path does not fit. */
function uncoverSelection({ aircraft }) {
  for (const point of [aircraft.points.at(-1), aircraft]) {
    scope.refresh();
    uncover(map, scope.camera.pixels([point], aircraft)[0]);
  }
}

function open(warning) {
  const closing = !warning || warning.id === traffic.opened;
  select(null);
  if (closing) return;
  traffic.opened = warning.id;
  show();
  const { lat, lon } = warning.alert ?? warning.zone;
  const zone = traffic.zones.find(({ name }) => name === warning.zone?.zone);
  frame(map, [[lat, lon], ...[...traffic.aircraftOf(warning), ...(zone?.rings.flat() ?? [])].map(placeOf)], 11);
}

function goHome() {
  wantsHome = true;
  server.askNow();
}

function useSettings(fresh) {
  settings = fresh;
  const options = settings.tiles ? { className: "own-tiles" } : { tileSize: 512, zoomOffset: -1 };
  tiles?.remove();
  tiles = L.tileLayer(settings.tiles ?? "tiles/{z}/{x}/{y}.svg", { maxZoom: settings.maxZoom, ...options }).addTo(map);
  write({ credit: settings.tiles ? settings.attribution : "Coasts: GSHHG · Airports: airportsdata" });
}

async function ask() {
  // The margin brings in aircraft whose paths reach into the view.
  const view = map.getBounds().pad(0.1);
  const box = [view.getWest() - 0.5, view.getSouth() - 0.5, view.getEast() + 0.5, view.getNorth() + 0.5];
  const { selected, opened } = traffic;
  const request = { box, cursor, selected, opened, search: search.text, home: untouched || wantsHome };
  const answer = await server.get("api/view", request);
  const restarted = answer.cursor.run !== cursor?.run;
  if (restarted || server.failed) useSettings(await server.get("api/settings")); // tiles may have failed meanwhile
  if (restarted) framedTotal = 0;
  return { ...answer, searched: request.search };
}

function take(answer) {
  if (answer) {
    traffic.stopped = !isArriving(answer.status);
    // While nothing arrives the server forgets silent aircraft, which must not turn the clock back.
    if (traffic.stopped && answer.cursor.run === cursor?.run && scope.clock?.time > (answer.clock?.time ?? 0)) answer.clock = scope.clock;
    [cursor, scope.clock] = [answer.cursor, answer.clock];
    traffic.take(answer);
    search.take(answer.found, answer.searched);
  }
  show();
  const total = answer?.status.aircraft;
  if (answer?.home && (wantsHome || (untouched && (total > 2 * framedTotal || !scope.onScreen.length)))) {
    const [west, south, east, north] = answer.home;
    [framedTotal, wantsHome] = [total, false];
    frame(map, [[south, west], [north, east]], 9);
  }
}

for (const name of ["pointerdown", "wheel", "keydown"]) {
  addEventListener(name, ({ target }) => (untouched &&= $("unlock").contains(target)), { capture: true, passive: true });
}
let lastView = "";
map.on("moveend", () => {
  writeLink(map, traffic.selected, untouched);
  const view = map.getBounds().toBBoxString();
  if (view !== lastView) server.askNow();
  lastView = view;
});
map.on("resize", () => (onSelection = traffic.selected && uncoverSelection));
map.on("click", ({ containerPoint }) => select(scope.pick(containerPoint), uncoverSelection));
map.on("mousemove", ({ containerPoint }) => {
  const hovered = scope.pick(containerPoint);
  if (hovered !== traffic.hovered) scope.refresh();
  traffic.hovered = hovered;
  $("map").classList.toggle("pointing", hovered !== null);
});
addEventListener("hashchange", () => {
  const link = readLink();
  untouched &&= !link;
  if (link) map.setView(link.centre, link.zoom, { animate: false });
  select(link ? link.selected : traffic.selected, uncoverSelection);
});
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  if (search.text) search.clear();
  else select(null);
});
document.addEventListener("visibilitychange", () => server.askNow());

const rowOf = (rows, { target }) => rows.find(({ id }) => id === target.closest("button")?.dataset.id);
$("alerts").onclick = (event) => open(rowOf(traffic.warnings, event));
$("emergencies").onclick = (event) => rowOf(traffic.emergencies, event) && goTo(rowOf(traffic.emergencies, event));
$("close").onclick = () => select(null);
$("conflicts").firstElementChild.onclick = () => select(null); // on a phone the card takes the list's place
$("home").onclick = $("nothing-here").onclick = goHome;
$("zoom-in").onclick = () => map.zoomIn();
$("zoom-out").onclick = () => map.zoomOut();
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  server.useToken($("token").value.trim());
};
$("ramp").style.background = `linear-gradient(90deg, ${SHADES})`;
$("ticks").append(...RAMP.map((_, k) => node("span", rounded(k * RAMP_STEP_FT) + (k === RAMP.length - 1 ? " ft" : ""))));

[traffic.selected, onSelection] = [linked?.selected ?? null, uncoverSelection];
writeLink(map, traffic.selected, untouched);
setInterval(show, SHOW_MS);
server.keepAsking(ask, take);
