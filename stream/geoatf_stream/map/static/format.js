// Aviation units, names and colours.

const FOOT_M = 0.3048;
export const NAUTICAL_MILE_M = 1852;

export const feet = (metres) => metres / FOOT_M;
export const knots = (mps) => (mps * 3600) / NAUTICAL_MILE_M;
export const miles = (metres) => `${(metres / NAUTICAL_MILE_M).toFixed(metres < 175 ? 2 : 1)} NM`;
export const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
export const signed = (value, step) => (Math.round(value / step) > 0 ? "+" : "") + rounded(value, step).replace("-", "−");
export const rounded = (value, step = 1) => (Math.round(value / step) * step + 0 || 0).toLocaleString("en-US");
export const nameOf = (aircraft) => aircraft.callsign ?? aircraft.id;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function countdown(seconds) {
  const whole = Math.ceil(seconds);
  return whole <= 0 ? "now" : `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function duration(seconds) {
  const units = [["days", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${rounded(Math.floor(seconds / size))} ${unit}`;
}

const DATE = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });
export const dateText = (time) => DATE.format(time * 1000);
export const timeText = (time) => new Date(time * 1000).toISOString().slice(11, 19);

export function altitudeText(metres) {
  const hundreds = Math.round(feet(metres) / 100);
  return hundreds < 100 ? `${rounded(hundreds * 100)} ft` : `FL${hundreds}`;
}

export const EMERGENCIES = new Map([["7500", "Unlawful interference"], ["7600", "Radio failure"], ["7700", "Emergency"]]);

export const CATEGORIES = new Map(Object.entries({
  A1: "Light aircraft", A2: "Small aircraft", A3: "Large aircraft", A4: "Large, strong wake", A5: "Heavy aircraft",
  A6: "High performance", A7: "Helicopter", B1: "Glider", B2: "Balloon or airship", B3: "Parachutist",
  B4: "Ultralight", B6: "Drone", B7: "Space vehicle", C1: "Emergency vehicle", C2: "Service vehicle",
}));

// Red and orange are kept for warnings, and grey for what is stale or past.
export const TONES = { alert: "#ff5c77", advisory: "#ffb04a", past: "#8d9db8" };
export const RAMP_STEP_FT = 10000;
export const RAMP = [[246, 238, 140], [104, 226, 166], [76, 201, 245], [128, 152, 255], [218, 152, 255]];

const SHADES_PER_STEP = 8;
export const SHADES = Array.from({ length: (RAMP.length - 1) * SHADES_PER_STEP + 1 }, (_, shade) => {
  const at = shade / SHADES_PER_STEP;
  const [low, high] = [RAMP[Math.floor(at)], RAMP[Math.ceil(at)]];
  return `rgb(${low.map((value, k) => Math.round(value + (high[k] - value) * (at % 1))).join(" ")})`;
});

export const shadeOf = (metres) => clamp(Math.round((feet(metres) / RAMP_STEP_FT) * SHADES_PER_STEP), 0, SHADES.length - 1);
