// Spells figures, times and names for people.

export const figure = (number) => number.toLocaleString(undefined, { maximumFractionDigits: 1 });
export const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

// A value comes as text, which keeps every digit.
export const amount = new Intl.NumberFormat(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 6 })
  .format;

export function percent(share) {
  const digits = share > 0 && share < 0.01 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 1 };
  return share.toLocaleString(undefined, { style: "percent", ...digits });
}

export function duration(ms) {
  const units = [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
  ];
  const [size, unit] = units.find(([size]) => ms >= 2 * size) ?? [1000, "s"];
  return `${Math.round(Math.max(ms, 0) / size)} ${unit}`;
}

export function moment(ms) {
  const date = new Date(ms);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString();
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function windowName(key, withAnalysis = false) {
  const [, analysis, rest] = key.match(/^(?:analysis\/([^/]+)\/)?(.*)$/s);
  const scope = rest === "topic" ? "Whole topic" : capital(rest.replace("/", " ") || "?");
  return withAnalysis && analysis ? `${analysis}: ${scope}` : scope;
}

export function extentWords(extent, scope) {
  if (extent === "landmark") return "everything so far";
  if (!/^\d+$/.test(extent)) return `the last ${extent}`;
  return `the last ${counted(Number(extent), "basket")}${scope === "topic" ? " of each partition" : ""}`;
}

export function progressWords({ stale, loading, lag, heard_ms }, nowMs) {
  if (stale) return `silent for ${duration(nowMs - heard_ms)}`;
  if (loading) return lag ? `catching up, ${counted(lag, "record")} to go` : "catching up";
  if (lag === null) return "publishing";
  return lag ? `${counted(lag, "record")} behind` : "up to date";
}
