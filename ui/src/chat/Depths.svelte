<!-- @component A byte trunk's reply, coloured by the rows that each character took. -->
<script lang="ts">
  import { count } from "../lib/format";

  const { depths }: { depths: [text: string, rows: number][] } = $props();
  const taken = $derived(depths.map(([, rows]) => rows));
  const [least, most] = $derived([Math.min(...taken), Math.max(...taken)]);
  const strength = (rows: number) => `${8 + (42 * (rows - least)) / Math.max(1, most - least)}%`;
</script>

<figure>
  <p dir="auto">
    {#each depths as [text, rows], index (index)}<span
        title={count(rows, "row")}
        style:--strength={strength(rows)}
      >
        {text}
      </span>{/each}
  </p>
  <figcaption class="muted small">
    {least === most
      ? `Every character took ${count(most, "row")}.`
      : `Stronger colour, more thought: from ${least} to ${most} rows a character.`}
  </figcaption>
</figure>

<style>
  p {
    overflow-wrap: anywhere;
  }
  span {
    background: color-mix(in srgb, var(--tint-good) var(--strength), transparent);
    white-space: pre-wrap;
  }
</style>
