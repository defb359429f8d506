import { api, type JsonValue } from "../api";
import { confirm } from "../lib/confirm.svelte";
import { attempt } from "../lib/toasts.svelte";
import { settings } from "../shell/state.svelte";

/** Stores a setting, or with `undefined` returns it to its default. Says whether it was accepted. */
export async function changeSetting(key: string, value: JsonValue | undefined): Promise<boolean> {
  let accepted = false;
  await attempt(async () => {
    const consequence = await api.describe_setting_loss(
      key,
      value === undefined ? null : JSON.stringify(value),
    );
    if (consequence && !(await confirm({ title: "Drop snapshots?", consequence, action: "Drop them" })))
      return;
    await (value === undefined ? api.reset_setting(key) : api.set_setting(key, value));
    accepted = true;
  });
  await settings.refresh();
  return accepted;
}
