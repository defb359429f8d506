// What the chat on show answers from: everything, one watched folder, or the files attached to it.
import { api } from "../api";
import { navigation } from "../shell/navigation.svelte";
import { folders } from "../shell/state.svelte";
import { session } from "./session.svelte";

export const scope = () => session.conversation?.chat.scope ?? [];
export const watched = () => folders.value?.map(({ path }) => path) ?? [];
export const attached = () => scope().filter((path) => !watched().includes(path));

export const limitTo = (paths: string[]) => session.change((chat) => api.set_scope(chat, paths));

export async function attach(files: string[]): Promise<void> {
  if (files.length === 0) return;
  navigation.view = "chat";
  await limitTo([...new Set([...attached(), ...files])]);
}
