<script lang="ts">
  const { label }: { label: string } = $props();
</script>

<p class="row muted" role="status"><span></span>{label}</p>

<style>
  /* Appears late, so that a quick answer does not flash. */
  p {
    animation: appear 0s 200ms backwards;
  }
  /* Stepped, since a smooth pulse would repaint 60 times a second beside a model that needs the processor. */
  span {
    flex: none;
    width: 0.5rem;
    height: 0.5rem;
    border-radius: 50%;
    background: var(--accent);
    animation: pulse 1.2s steps(2, jump-none) infinite;
  }
  @keyframes appear {
    from {
      opacity: 0;
    }
  }
  @keyframes pulse {
    to {
      opacity: 0.35;
    }
  }
</style>
