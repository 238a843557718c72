// Where the map looks: the link in the address, and keeping what matters clear of the cards.

import { $ } from "./dom.js";
import { clamp } from "./format.js";

const LINK = /^#(\d+(?:\.\d+)?)\/(-?\d+(?:\.\d+)?)\/(-?\d+(?:\.\d+)?)(?:\/(~?[0-9a-f]{6}))?$/i;
const CLEARANCE = 28; // pixels

/** `#zoom/lat/lon`, and perhaps `/address`. Null for anything else. */
export function readLink() {
  const [, zoom, lat, lon, selected] = LINK.exec(location.hash) ?? [];
  return zoom ? { zoom: Number(zoom), centre: [clamp(Number(lat), -85, 85), Number(lon)], selected: selected?.toLowerCase() ?? null } : null;
}

/** `untouched` is kept in the history, so that after a reload the view still goes to the traffic. */
export function writeLink(map, selected, untouched) {
  const { lat, lng } = map.getCenter().wrap();
  const hash = `#${map.getZoom()}/${lat.toFixed(3)}/${lng.toFixed(3)}${selected ? `/${selected}` : ""}`;
  if (hash !== location.hash || untouched !== history.state?.untouched) history.replaceState({ untouched }, "", hash);
}

/** The largest part of the screen that is left when each card is cut off from one side. */
function freeArea() {
  const size = ({ left, top, right, bottom }) => Math.max(right - left, 0) * Math.max(bottom - top, 0);
  let free = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  for (const id of ["detail", "conflicts", "header"]) {
    const card = $(id).getBoundingClientRect();
    if (!card.width || card.right <= free.left || card.left >= free.right || card.bottom <= free.top || card.top >= free.bottom) continue;
    const cuts = [{ left: card.right }, { right: card.left }, { top: card.bottom }, { bottom: card.top }];
    free = cuts.map((cut) => ({ ...free, ...cut })).reduce((best, each) => (size(each) > size(best) ? each : best));
  }
  return free;
}

/** Leaflet's options for staying within the free area. */
function padding(clearance = CLEARANCE) {
  const { left, top, right, bottom } = freeArea();
  return {
    paddingTopLeft: [left + clearance, top + clearance],
    paddingBottomRight: [innerWidth - right + clearance, innerHeight - bottom + clearance],
    animate: false,
  };
}

/** Zooms and moves to show [lat, lon] places. */
export function frame(map, places, maxZoom) {
  const near = places.map(([lat, lon]) => [lat, lon - 360 * Math.round((lon - places[0][1]) / 360)]);
  map.fitBounds(near, { ...padding(), maxZoom });
}

/** Moves no further than is needed to bring a pixel out from under the cards. */
export function uncover(map, pixel) {
  map.panInside(map.containerPointToLatLng(pixel), padding(2 * CLEARANCE));
}
