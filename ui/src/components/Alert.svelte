<script lang="ts">
  import CircleAlert from "@lucide/svelte/icons/circle-alert";

  const { message, onretry }: { message: string; onretry?: () => void } = $props();
</script>

<div class="row" role="alert">
  <CircleAlert />
  <p class="grow verbatim">{message}</p>
  {#if onretry}<button type="button" class="button" onclick={onretry}>Try again</button>{/if}
</div>

<style>
  div {
    gap: 0.625rem;
    padding: 0.625rem 0.75rem;
    border-radius: var(--radius);
    background: var(--danger-soft);
    color: var(--danger);
  }
  p,
  button {
    color: var(--text);
  }
</style>
