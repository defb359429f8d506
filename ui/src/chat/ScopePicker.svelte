<!-- @component Limits a chat's answers to one folder, or to files attached to it. -->
<script lang="ts">
  import Paperclip from "@lucide/svelte/icons/paperclip";
  import { api } from "../api";
  import IconButton from "../components/IconButton.svelte";
  import { baseName } from "../lib/format";
  import { attempt } from "../lib/toasts.svelte";
  import { attach, attached, limitTo, scope, watched } from "./scope";

  const choices = $derived([
    [],
    ...watched().map((path) => [path]),
    ...(attached().length > 0 ? [scope()] : []),
  ]);

  const pick = () => attempt(() => api.pick_files("Attach files to this chat").then(attach));
</script>

<div class="row grow">
  <IconButton icon={Paperclip} label="Attach files" onclick={pick} />
  {#if choices.length > 1}
    <select
      class="field truncate"
      aria-label="Answer from"
      value={JSON.stringify(scope())}
      onchange={({ currentTarget }) => limitTo(choices[currentTarget.selectedIndex] ?? [])}
    >
      {#each choices as paths (JSON.stringify(paths))}
        <option value={JSON.stringify(paths)}>
          {paths.length > 0 ? `Only ${paths.map(baseName).join(", ")}` : "All notes and memories"}
        </option>
      {/each}
    </select>
  {/if}
</div>

<style>
  .row {
    gap: 0;
  }
  select {
    min-height: 1.75rem;
    padding-block: 0;
    padding-inline-start: 0.375rem;
    border-color: transparent;
    color: var(--muted);
  }
</style>
