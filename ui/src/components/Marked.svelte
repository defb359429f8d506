<script lang="ts">
  import { unwrapped } from "../lib/format";

  const { text, part }: { text: string; part: string | null } = $props();
  const start = $derived(part ? text.indexOf(part) : -1);
  const end = $derived(start + (part?.length ?? 0));
  const shown = $derived(unwrapped(text));
</script>

{#if start < 0}{shown}{:else}{shown.slice(0, start)}<mark>{shown.slice(start, end)}</mark>{shown.slice(
    end,
  )}{/if}

<style>
  mark {
    border-radius: 2px;
    background: var(--accent-soft);
    box-shadow: 0 0 0 2px var(--accent-soft);
    color: var(--text);
  }
</style>
