// The altitude chart: four minutes past, four ahead.

import { feet, rounded } from "./format.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 282, 8, 98];

function element(name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return node;
}

export function drawProfile(svg, { aircraft, forecast, reckoned, alternatives, earlier }) {
  const shown = aircraft.points.filter(({ time }) => time >= forecast.time - 241);
  const path = shown.filter(({ time }) => time >= forecast.time);
  const edge = (sign) => path.map(({ time, alt }, k) => ({ time, alt: alt + sign * (forecast.bound90?.alt_m[k - 1] ?? 0) }));
  const bound = [...edge(1), ...edge(-1).reverse()];
  const straight = reckoned.filter(({ alt }) => alt >= Math.min(0, forecast.alt_m)); // until it goes underground
  const others = [...alternatives, ...earlier].flatMap(({ points }) => points);
  const heights = [...shown, ...bound, ...straight, ...others].map(({ alt }) => feet(alt));
  const [least, most] = [Math.min(...heights), Math.max(...heights)];
  const step = [500, 1000, 2000, 5000, 10000].find((each) => most - least <= 4 * each) ?? (most - least) / 4;
  const low = Math.max(Math.floor(least / step - 0.05) * step, least < -step / 5 ? -Infinity : 0);
  const high = Math.ceil(most / step + 0.05) * step;
  const x = (time) => LEFT + ((time - forecast.time + 240) / 480) * (RIGHT - LEFT);
  const y = (ft) => BOTTOM - ((ft - low) / (high - low)) * (BOTTOM - TOP);
  const curve = (name, points) =>
    element("polyline", { class: name, points: points.map(({ time, alt }) => `${x(time)},${y(feet(alt))}`).join(" ") });

  const parts = [];
  for (let ft = low; ft <= high; ft += step) {
    parts.push(element("path", { class: "grid", d: `M${LEFT} ${y(ft)}H${RIGHT}` }));
    parts.push(element("text", { x: LEFT - 6, y: y(ft) + 3, "text-anchor": "end" }, rounded(ft)));
  }
  ["−4", "−2", "0", "+2", "+4 min"].forEach((text, k) => {
    const at = { x: x(forecast.time + (k - 2) * 120), y: BOTTOM + 15, "text-anchor": k === 4 ? "end" : "middle" };
    parts.push(element("text", at, text));
  });
  svg.replaceChildren(
    ...parts,
    curve("bound", bound),
    curve("reckoned", straight),
    ...earlier.map(({ points }) => curve("earlier", points)),
    ...alternatives.map(({ points }) => curve("alternative", points)),
    curve("trail", shown.filter(({ time }) => time <= forecast.time)),
    curve("forecast", path),
    element("circle", { class: "now", r: 3, cx: x(Math.min(aircraft.now, path.at(-1).time)), cy: y(feet(aircraft.alt)) }),
  );
}
