// Aviation units and the altitude colours.

const FOOT_M = 0.3048;
export const NAUTICAL_MILE_M = 1852;

export const feet = (metres) => metres / FOOT_M;
export const knots = (mps) => (mps * 3600) / NAUTICAL_MILE_M;
export const miles = (metres) => `${(metres / NAUTICAL_MILE_M).toFixed(1)} NM`;
export const rounded = (value, step = 1) => (Math.round(value / step) * step + 0 || 0).toLocaleString("en-US");
export const nameOf = (aircraft) => aircraft.callsign ?? aircraft.id;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function countdown(seconds) {
  const whole = Math.ceil(seconds);
  return whole <= 0 ? "now" : `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function altitudeText(metres) {
  const hundreds = Math.round(feet(metres) / 100);
  return hundreds < 100 ? `${rounded(hundreds * 100)} ft` : `FL${hundreds}`;
}

// Red and orange are kept for conflicts.
export const LEVEL_COLOURS = { alert: "#ff5c77", advisory: "#ffb04a" };
export const RAMP_STEP_FT = 10000;
export const RAMP = [[246, 238, 140], [104, 226, 166], [76, 201, 245], [128, 152, 255], [218, 152, 255]];

const SHADES_PER_STEP = 8;
export const SHADES = Array.from({ length: (RAMP.length - 1) * SHADES_PER_STEP + 1 }, (_, shade) => {
  const at = shade / SHADES_PER_STEP;
  const [low, high] = [RAMP[Math.floor(at)], RAMP[Math.ceil(at)]];
  return `rgb(${low.map((value, k) => Math.round(value + (high[k] - value) * (at % 1))).join(" ")})`;
});

export const shadeOf = (metres) => clamp(Math.round((feet(metres) / RAMP_STEP_FT) * SHADES_PER_STEP), 0, SHADES.length - 1);
