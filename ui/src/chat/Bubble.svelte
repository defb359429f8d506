<script lang="ts">
  const { text }: { text: string } = $props();
</script>

<p class="verbatim" dir="auto">{text}</p>

<style>
  p {
    width: fit-content;
    max-width: 85%;
    margin-inline-start: auto;
    padding: 0.5rem 0.875rem;
    border-radius: 1rem 1rem 0.25rem 1rem;
    background: var(--accent-soft);
  }
</style>
