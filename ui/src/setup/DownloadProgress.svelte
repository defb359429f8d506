<script lang="ts">
  import { api } from "../api";
  import Progress from "../components/Progress.svelte";
  import Waiting from "../components/Waiting.svelte";
  import { baseName, bytes, timeLeft } from "../lib/format";
  import { attempt } from "../lib/toasts.svelte";
  import { download } from "./download.svelte";

  const { progress, secondsLeft } = $derived(download);
</script>

<div class="row card" {@attach (card) => card.scrollIntoView({ block: "nearest" })}>
  <div class="grow stack">
    {#if progress?.stage === "downloading"}
      <p class="truncate">Downloading {baseName(progress.model)}</p>
      <Progress label="Download" done={progress.done_bytes} total={progress.total_bytes} />
      <p class="muted small figures">
        {bytes(progress.done_bytes)} of {bytes(progress.total_bytes)}
        {#if secondsLeft !== undefined}· {timeLeft(secondsLeft)}{/if}
      </p>
    {:else}
      <Waiting label={progress ? `Preparing ${baseName(progress.model)}…` : "Looking for the model…"} />
    {/if}
  </div>
  <button type="button" class="button" onclick={() => attempt(api.cancel_download)}>Cancel</button>
</div>

<style>
  .row {
    gap: 1.25rem;
  }
  .stack {
    gap: 0.375rem;
  }
</style>
