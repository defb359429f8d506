<script lang="ts">
  const { label, done, total }: { label: string; done: number; total: number } = $props();
  const percent = $derived(total > 0 ? Math.min(100, (100 * done) / total) : 0);
</script>

<div class="track" role="progressbar" aria-label={label} aria-valuenow={Math.round(percent)}>
  <div class="fill" style:width="{percent}%"></div>
</div>

<style>
  .track {
    height: 5px;
    overflow: hidden;
    border-radius: 3px;
    background: var(--selected);
  }
  .fill {
    height: 100%;
    border-radius: inherit;
    background: var(--accent);
  }
</style>
