<!-- @component What a model wrote to itself before its reply. Folded, except while it is all there is to see. -->
<script lang="ts">
  const { text, ongoing = false }: { text: string; ongoing?: boolean } = $props();
</script>

<details open={ongoing}>
  <summary class="muted small">{ongoing ? "Thinking…" : "What it thought first"}</summary>
  <p class="quotation small verbatim" dir="auto">{text.trim()}</p>
</details>

<style>
  p {
    margin-top: 0.375rem;
  }
</style>
