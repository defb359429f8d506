<script lang="ts">
  import FileText from "@lucide/svelte/icons/file-text";
  import MessageCircle from "@lucide/svelte/icons/message-circle";
  import type { Source } from "../api";
  import { nameOf, placeOf } from "./source";
  import SourceDialog from "./SourceDialog.svelte";

  const { label, sources }: { label: string; sources: Source[] } = $props();
  let opened = $state.raw<Source>();
</script>

<ul aria-label={label}>
  {#each sources as source, index (index)}
    <li>
      <button class="row" onclick={() => (opened = source)}>
        {#if source.path}<FileText />{:else}<MessageCircle />{/if}
        <span class="truncate name">{nameOf(source)}</span>
        <span class="muted truncate">{placeOf(source) ?? source.date}</span>
      </button>
    </li>
  {/each}
</ul>
{#if opened}<SourceDialog source={opened} onclose={() => (opened = undefined)} />{/if}

<style>
  ul {
    display: flex;
    flex-wrap: wrap;
    gap: 0.375rem;
  }
  button {
    gap: 0.375rem;
    max-width: 22rem;
    padding: 0.2rem 0.625rem 0.2rem 0.5rem;
    border: 1px solid var(--line);
    border-radius: var(--radius);
    background: var(--surface);
    color: var(--accent);
    font-size: var(--small);
  }
  button:hover {
    border-color: var(--accent);
  }
  .name {
    color: var(--text);
    font-weight: 500;
  }
</style>
