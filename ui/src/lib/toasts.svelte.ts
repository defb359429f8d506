export interface Toast {
  id: number;
  text: string;
  failure?: boolean;
  undo?: () => Promise<unknown>;
  since: number;
}

const SHOWN_AT_ONCE = 3;
const TIME_TO_READ_MS = 4000;

export const toasts = $state<Toast[]>([]);
let nextId = 0;

function show(content: Omit<Toast, "id" | "since">): void {
  // Only the latest action can be undone.
  const repeated = toasts.find(({ text, undo }) => text === content.text || (undo && content.undo));
  if (repeated) dismiss(repeated);
  if (toasts.push({ id: nextId++, since: Date.now(), ...content }) > SHOWN_AT_ONCE) toasts.shift();
}

export function dismiss(toast: Toast): void {
  const index = toasts.findIndex(({ id }) => id === toast.id);
  if (index >= 0) toasts.splice(index, 1);
}

/** Called when the owner does something else. No clock alone removes a notice: they may have been away. */
export function dismissSeen(): void {
  toasts.filter(({ failure, since }) => !failure && Date.now() - since > TIME_TO_READ_MS).forEach(dismiss);
}

export function announce(text: string, undo?: Toast["undo"]): void {
  show({ text, undo });
}

/** A failure stays until it is dismissed. */
export function report(error: unknown): void {
  show({ text: messageOf(error), failure: true });
}

/** Runs what the owner asked for, tells them if it fails, and says whether it worked. */
export async function attempt(action: () => Promise<unknown>): Promise<boolean> {
  try {
    await action();
    return true;
  } catch (error) {
    report(error);
    return false;
  }
}

export function messageOf(error: unknown): string {
  const message = String(error instanceof Object && "message" in error ? error.message : error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}
