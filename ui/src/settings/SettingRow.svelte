<script lang="ts">
  import type { Snippet } from "svelte";

  const { label, hint, children }: { label: string; hint: string; children: Snippet } = $props();
</script>

<div class="row" role="group" aria-label={label}>
  <div class="grow">
    <p class="label">{label}</p>
    <p class="muted small verbatim">{hint}</p>
  </div>
  {@render children()}
</div>

<style>
  .grow {
    margin-inline-end: 1rem;
  }
  .label {
    font-weight: 500;
  }
</style>
