import { api, type ErasureTarget } from "../api";
import { confirm } from "./confirm.svelte";
import { attempt } from "./toasts.svelte";

/** Says exactly what will go, and asks. If the user agrees, erases `target` and then calls `onErased`. */
export async function confirmAndErase(
  target: ErasureTarget,
  question: { title: string; action: string },
  onErased: () => unknown,
): Promise<void> {
  await attempt(async () => {
    const consequence = `${await api.describe_erasure(target)} This cannot be undone.`;
    if (!(await confirm({ ...question, consequence }))) return;
    await api.erase(target);
    await onErased();
  });
}
