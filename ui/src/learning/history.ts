import type { SnapshotView, TuneMethod } from "../api/generated";
import { baseName, count } from "../lib/format";

/** Snapshots with the numbers that the owner knows them by. An untouched model is number 0. */
export interface Snapshot extends SnapshotView {
  number: number;
  title: string;
}

export function numbered(oldestFirst: SnapshotView[]): Snapshot[] {
  let saves = 0;
  return oldestFirst.map((snapshot) => {
    const number = snapshot.parent === null ? 0 : ++saves;
    const usual = number === 0 ? "Before learning" : `Snapshot ${number}`;
    return { ...snapshot, number, title: snapshot.name ?? usual };
  });
}

const TUNED: Record<TuneMethod, string> = {
  sft: "Tuned to answer as in good replies",
  dpo: "Tuned to prefer corrected replies",
  distill: "Tuned by a larger model",
};

/** A difference within two errors of zero could be chance, and is not presented as a gain. */
export function gainInWords({ gain, gain_error, improvement, tuning }: SnapshotView): string {
  if (tuning) return TUNED[tuning];
  if (gain === null || improvement === null) return "Too little text to measure a gain";
  if (Math.abs(gain) <= 2 * (gain_error ?? 0)) return "No clear change on your writing";
  const percent = Math.abs(improvement) * 100;
  const amount = percent < 0.05 ? "slightly" : `${percent.toFixed(percent < 9.5 ? 1 : 0)}%`;
  return `Predicts your writing ${amount} ${gain > 0 ? "better" : "worse"}`;
}

/** A source's origin is a path, or else names a chat. */
export function chatOf(origin: string): string | undefined {
  return origin.match(/^chat:(.+)/s)?.[1];
}

export function originName(origin: string): string {
  return chatOf(origin) ? "a chat" : baseName(origin);
}

export function sourcesInWords(origins: string[]): string {
  const chats = origins.filter(chatOf).length;
  const notes = origins.length - chats;
  if (origins.length === 1 && origins[0]) return originName(origins[0]);
  return [notes && count(notes, "note"), chats && count(chats, "chat")].filter(Boolean).join(" and ");
}
