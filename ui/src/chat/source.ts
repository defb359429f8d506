import type { Source } from "../api/generated";
import { baseName } from "../lib/format";

/** The `chat` of a memory that was added or edited in the Memory view. It cannot be opened as a chat. */
export const MEMORIES_CHAT = "memories";

export function nameOf(source: Source): string {
  return source.path ? baseName(source.path) : "Something you said";
}

export function placeOf({ page, lines }: Source): string | undefined {
  if (page !== null) return `page ${page}`;
  if (!lines) return undefined;
  return lines.first === lines.last ? `line ${lines.first}` : `lines ${lines.first}–${lines.last}`;
}
