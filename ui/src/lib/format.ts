const whole = new Intl.NumberFormat("en");

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${whole.format(amount)} ${amount === 1 ? noun : plural}`;
}

export function bytes(amount: number): string {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  let unit = 0;
  for (; amount >= 999.5 && unit < units.length - 1; unit++) amount /= 1000;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${units[unit]}`;
}

export function duration(seconds: number): string {
  if (seconds < 55) return "less than a minute";
  const minutes = Math.round(seconds / 60);
  return `about ${minutes < 90 ? count(minutes, "minute") : count(Math.round(minutes / 60), "hour")}`;
}

export const timeLeft = (seconds: number) => `${duration(seconds)} left`;

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** Whole days from the local midnight before `time` to the one before `now`. */
function daysAgo(time: string, now: Date): number {
  const midnight = (date: Date) => Date.UTC(date.getFullYear(), date.getMonth(), date.getDate());
  return (midnight(now) - midnight(new Date(time))) / 86_400_000;
}

export function day(time: string, now = new Date()): string {
  return ["Today", "Yesterday"][daysAgo(time, now)] ?? calendar.format(new Date(time));
}

export function moment(time: string): string {
  return `${day(time)}, ${clock.format(new Date(time))}`;
}

export function baseName(path: string): string {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

/** A loss in nats per byte, with its sign. */
export function signed(nats: number): string {
  const digits = Math.abs(nats).toFixed(4);
  return `${Number(digits) === 0 ? "" : nats < 0 ? "−" : "+"}${digits}`;
}

export function rate(value: number): string {
  return value.toExponential(2).replace(/\.?0+e/, "e");
}

export function lines(text: string): string[] {
  return text.split(/\s*\n\s*/).filter(Boolean);
}

const BYTE_PREFIX = "byte:";
export const isByteModel = (model: string) => model.startsWith(BYTE_PREFIX);

export function modelName(model: string): string {
  return isByteModel(model) ? `Your own byte model (${model.slice(BYTE_PREFIX.length)})` : baseName(model);
}

/** Joins the lines of a paragraph that an editor wrapped, which would be wrapped twice here. Every position stays. */
export function unwrapped(text: string): string {
  return text.replace(/^([^\s#].{70,}[\p{L}\p{N},.])\n(?=\p{L})/gmu, "$1 ");
}
