import { listen } from "@tauri-apps/api/event";
import type { ErrorCode, Event } from "./generated";

export * from "./generated";

export function subscribe(listener: (event: Event) => void): Promise<unknown> {
  return listen<Event>("assistant", ({ payload }) => listener(payload));
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof Object && "code" in error && error.code === code;
}
