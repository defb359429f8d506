import type { IndexProgress } from "../api";
import { count, timeLeft } from "../lib/format";

export function describeProgress({ stage, done, total, seconds_left }: IndexProgress): string {
  const amount = `${done.toLocaleString("en")} of ${count(total, stage === "reading" ? "file" : "passage")}`;
  return seconds_left === null ? amount : `${amount}, ${timeLeft(seconds_left)}`;
}

export const STAGES: Record<IndexProgress["stage"], string> = { reading: "Reading", embedding: "Indexing" };
