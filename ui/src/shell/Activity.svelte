<!-- @component The one switch for all learning, and what the assistant is doing now. -->
<script lang="ts">
  import { session } from "../chat/session.svelte";
  import Progress from "../components/Progress.svelte";
  import { STAGES } from "../folders/progress";
  import { baseName } from "../lib/format";
  import SettingSwitch from "../settings/SettingSwitch.svelte";
  import { download } from "../setup/download.svelte";
  import { folders, learning, settings } from "./state.svelte";

  const now = $derived.by((): { label: string; done?: number; total?: number } => {
    const indexing = folders.value?.find(({ progress }) => progress)?.progress;
    const activity = learning.value?.activity;
    const { progress } = download;
    if (progress?.stage === "downloading") {
      return { label: "Downloading a model", done: progress.done_bytes, total: progress.total_bytes };
    }
    if (session.pending) return { label: "Answering" };
    if (indexing) return { ...indexing, label: `${STAGES[indexing.stage]} ${baseName(indexing.folder)}` };
    if (activity?.kind === "reading") return { ...activity, label: "Learning your writing" };
    if (activity?.kind === "tuning") return { ...activity, label: "Tuning on your feedback" };
    if (activity?.kind === "checking") return { ...activity, label: "Checking what it learned" };
    if (settings.value?.learning.enabled === false) return { label: "Paused" };
    if (activity?.kind === "on_battery") return { label: "Waiting for mains power" };
    return { label: "Resting" };
  });
</script>

<div class="card">
  <SettingSwitch key="learning.enabled" />
  <p class="muted truncate" role="status" aria-label="Activity" title={now.label}>{now.label}</p>
  {#if now.total}<Progress label={now.label} done={now.done ?? 0} total={now.total} />{/if}
</div>

<style>
  .card {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 0.25rem;
    padding: 0.625rem 0.75rem;
  }
  p {
    font-size: var(--tiny);
  }
</style>
