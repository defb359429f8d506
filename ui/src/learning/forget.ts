import type { Forget } from "../api";
import { confirmAndErase } from "../lib/erasure";
import { baseName } from "../lib/format";
import { announce } from "../lib/toasts.svelte";

export const forgetPath = (path: string) => forgetTarget({ path }, baseName(path));
export const forgetChat = (chat: string, title: string) => forgetTarget({ chat }, `“${title}”`);

function forgetTarget(forget: Forget, name: string): Promise<void> {
  const question = { title: `Forget ${name}?`, action: "Forget" };
  return confirmAndErase({ forget }, question, () => announce(`Forgot ${name}.`));
}
