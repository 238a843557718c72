// Says how far the picture can be trusted: is data arriving, from when, and is anybody checking it?

import { $, write } from "./dom.js";
import { dateText, duration, rounded, timeText } from "./format.js";

const LIVE_WITHIN_S = 30;
const LATE_WITHIN_S = 3600;
const SOURCES = { simulated: "Simulated traffic", recorded: "Recorded traffic", live: "Live traffic" };

/** Whether forecasts are coming, if only of some aircraft. */
export const isArriving = (status) => ["running", "partial"].includes(status?.feed);

/** `tone` is good, plain, warn or bad. `doubt` is as in `doubtOf`, but of the aircraft in view. */
function runningState({ status, clock }, onScreen) {
  if (!clock) return { tone: "warn", name: "No data" };
  if (onScreen.length && onScreen.every(({ stale }) => stale)) {
    const age = Math.min(...onScreen.map((aircraft) => aircraft.age));
    const note = `No forecast of what is in view has come for ${duration(age)}.`;
    return { tone: "warn", name: "No data here", note, doubt: "Unknown here: no forecasts are arriving." };
  }
  if (status.feed === "partial") {
    return { tone: "warn", name: "Partial data", note: "Many aircraft fell silent at once. A receiver or a worker may have stopped." };
  }
  const speed = clock.rate > 1.7 ? ` ${rounded(clock.rate, clock.rate > 12 ? 5 : 1)}×` : "";
  if (status.source === "simulated") return { tone: "plain", name: `Simulation${speed}` };
  if (status.source === "recorded") return { tone: "plain", name: `Replay${speed}` };
  if (Math.abs(clock.delay) <= LIVE_WITHIN_S) return { tone: "good", name: "Live" };
  if (Math.abs(clock.delay) > LATE_WITHIN_S) return { tone: "warn", name: `Not live${speed}` };
  const by = duration(Math.abs(clock.delay));
  if (clock.delay < 0) return { tone: "warn", name: `${by} ahead`, note: "These reports' clock is ahead of the server's." };
  return { tone: "warn", name: `${by} late`, doubt: `Late: what is checked and counted down is ${by} old.` };
}

function stateOf(server, onScreen) {
  const sinceS = (performance.now() - server.answered) / 1000;
  if (server.locked) return { tone: "bad", name: "Locked" };
  if (server.lost) return { tone: "bad", name: "No server", note: `The server has not answered for ${duration(sinceS)}.` };
  const { feed = "connecting", silent_s } = server.answer?.status ?? {};
  const silence = silent_s === null ? "" : ` The last forecast came ${duration(silent_s + sinceS)} ago.`;
  const states = {
    connecting: { tone: "warn", name: "Connecting" },
    no_broker: { tone: "bad", name: "No broker", note: `Kafka does not answer.${silence}` },
    waiting: { tone: "warn", name: "No data yet", note: "No forecast has come yet." },
    gap: { tone: "warn", name: "No data", note: `Kafka answers, but nothing is arriving.${silence}` },
    ended: { tone: "warn", name: "Ended", note: `The input has ended.${silence}` },
  };
  return states[feed] ?? runningState(server.answer, onScreen);
}

/** Why an empty list would not mean that there is no conflict, or null if it would. */
function doubtOf(server) {
  if (server.lost || !server.answer) return "Unknown: the server has not answered.";
  const { feed, checking, checking_lag_s, only, aircraft, overdue, missing } = server.answer.status;
  if (feed === "ended") return "Not checked: the input has ended.";
  const doubts = {
    unknown: "Unknown: the alerts cannot be read from Kafka.",
    nobody: "Nobody is checking: no alert service is running.",
    starting: "Not checked yet: the alert service is starting.",
    behind: `Late: the alert service is ${duration(checking_lag_s)} behind.`,
  };
  if (doubts[checking]) return doubts[checking];
  if (!isArriving(server.answer.status)) return "Unknown: no forecasts are arriving.";
  if (checking === "idle") return "Not checked: no forecasts reach the alert service.";
  if (feed === "partial") return `${rounded(overdue + missing)} of ${rounded(aircraft + missing)} aircraft are not being checked.`;
  if (checking === "partly") return `Only pairs with ${only.length > 3 ? `${only.length} aircraft` : only.join(", ")} are checked.`;
  return null;
}

export function showStatus(server, label, onScreen) {
  const { answer } = server;
  const { tone, name, note = "", doubt: doubtInView } = stateOf(server, onScreen);
  const doubt = doubtOf(server) ?? doubtInView;
  const count = answer?.warningTotal ?? 0;
  $("status").dataset.tone = $("note").dataset.tone = tone;
  $("checking").dataset.tone = doubt ? "warn" : "good";
  write({
    status: name,
    note,
    label: label || (SOURCES[answer?.status.source] ?? "The next four minutes"),
    checking: doubt ?? (count ? "" : "None in the next four minutes."),
    "alert-total": doubt && !count ? "?" : rounded(count),
    total: answer ? rounded(answer.status.aircraft) : "–",
    "in-view": !answer ? "–" : answer.share < 1 ? `≈${rounded(onScreen.length / answer.share, 100)}` : rounded(onScreen.length),
    date: answer?.clock ? `${dateText(answer.clock.time)}, UTC` : "UTC",
    clock: answer?.clock ? timeText(answer.clock.time) : "–",
  });
  $("nothing-here").hidden = !answer?.status.aircraft || onScreen.length > 0 || server.lost;
  $("unlock").hidden = !server.locked;
  $("wrong-token").hidden = !server.hasToken;
}
