<script lang="ts">
  import { api } from "../api";
  import { announce, attempt } from "../lib/toasts.svelte";
  import SettingRow from "../settings/SettingRow.svelte";
  import { learning, settings } from "../shell/state.svelte";

  const paused = $derived(!settings.value?.learning.enabled);
  const working = $derived(["reading", "tuning", "checking"].includes(learning.value?.activity.kind ?? ""));

  async function read() {
    const report = await api.learn({ paths: [], rate: null, passes: null, minutes: null, dry_run: false });
    announce(report.reason);
  }
</script>

<SettingRow
  label="Read what is unread"
  hint={paused ? "Turn learning on first." : "That includes notes that were rolled back or set aside."}
>
  <button class="button" disabled={working || paused} onclick={() => attempt(read)}> Read now </button>
</SettingRow>
