import { api } from "../api";
import { folders } from "../shell/state.svelte";

export async function addFolder(path: string): Promise<void> {
  await api.watch_folder(path);
  await folders.refresh();
}
