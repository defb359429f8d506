import { api } from "../api";
import { announce, attempt } from "../lib/toasts.svelte";
import { refreshAll } from "../shell/state.svelte";
import type { Snapshot } from "./history";

const serve = (snapshot: Snapshot) => api.rollback(snapshot.id).then(refreshAll);

/** Asks no question first, since it can be undone. */
export async function rollBack(from: Snapshot, to: Snapshot): Promise<void> {
  if (await attempt(() => serve(to))) announce(`Now using “${to.title}”.`, () => serve(from));
}
