import { api } from "../api";
import { session } from "../chat/session.svelte";
import { Query } from "../lib/query.svelte";

export const status = new Query(api.status);
export const settings = new Query(api.settings);
export const folders = new Query(api.folders);
export const learning = new Query(api.learning_status);

/** Each counts the changes of its kind; a view that reads one is fetched again when it moves. */
export const changes = $state({ library: 0, history: 0, memories: 0 });

export async function refreshAll(): Promise<void> {
  changes.library++;
  changes.history++;
  changes.memories++;
  await Promise.all([status, settings, folders, learning, session.list].map((query) => query.refresh()));
}
