<script lang="ts">
  import CopyButton from "../components/CopyButton.svelte";

  const { code, language }: { code: string; language?: string } = $props();
</script>

<figure>
  <figcaption class="row muted">
    <span class="grow truncate">{language || "Code"}</span>
    <CopyButton text={code} label="Copy code" />
  </figcaption>
  <pre><code>{code}</code></pre>
</figure>

<style>
  figure {
    border: 1px solid var(--line);
    border-radius: var(--radius);
    background: var(--sunken);
  }
  figcaption {
    padding: 0.125rem 0.25rem 0.125rem 0.75rem;
    border-bottom: 1px solid var(--line);
    font-size: var(--tiny);
  }
  pre {
    margin: 0;
    padding: 0.625rem 0.75rem;
    font: inherit;
    white-space: pre-wrap;
  }
</style>
