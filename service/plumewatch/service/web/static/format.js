// Times, durations and codes as words. Times are local, and name their zone.

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { day: "numeric", month: "short", year: "numeric" };
const formatter = (options) => {
  const format = new Intl.DateTimeFormat([], options);
  return (time) => format.format(new Date(time));
};

export const clock = formatter({ ...CLOCK, second: "2-digit", timeZoneName: "short" });
export const moment = formatter({ ...DAY, ...CLOCK, second: "2-digit", timeZoneName: "short" });
export const minute = formatter({ day: "numeric", month: "short", ...CLOCK });
export const day = formatter(DAY);
/** A calendar date such as 2027-01-02 has no zone, and must not move with the viewer's. */
export const calendarDay = formatter({ ...DAY, timeZone: "UTC" });
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** As a datetime-local input takes it. */
export const inputTime = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

export function duration(seconds) {
  if (seconds == null) return "–";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.round(seconds / size))} ${unit}`;
}

export const words = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

export const percent = (share) => `${Math.round(100 * share)}%`;

const WEATHER_UNITS = { air_c: "°C", wind_m_s: "m/s wind", humidity_pct: "% humidity", rain_mm_h: "mm/h rain", visibility_m: "m visibility", sun_w_m2: "W/m² sun" };

export function weatherWords(weather) {
  const known = Object.entries(WEATHER_UNITS).filter(([name]) => weather?.[name] != null);
  return known.map(([name, unit]) => `${weather[name]} ${unit}`).join(", ");
}
