import { session } from "../chat/session.svelte";
import { navigation, type View } from "./navigation.svelte";

const go = (view: View) => () => (navigation.view = view);

/** Each is pressed with Ctrl, or with Command on a Mac. */
export const SHORTCUTS = [
  { keys: "N", does: "New chat", run: () => session.start() },
  { keys: "Shift N", does: "New private chat", run: () => session.start(true) },
  { keys: "K", does: "Search chats", run: () => document.getElementById("chat-search")?.focus() },
  { keys: "1", does: "Back to the chat", run: go("chat") },
  { keys: "2", does: "Folders", run: go("folders") },
  { keys: "3", does: "Learning", run: go("learning") },
  { keys: "4", does: "Memory", run: go("memory") },
  { keys: ",", does: "Settings", run: go("settings") },
];

export function runShortcut(event: KeyboardEvent): void {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" && !event.isComposing) session.stop();
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
  const pressed = `${event.shiftKey ? "Shift " : ""}${event.key.toUpperCase()}`;
  const shortcut = SHORTCUTS.find(({ keys }) => keys === pressed);
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run();
}
