<script lang="ts">
  import { scaleLinear, scalePoint } from "d3-scale";
  import { signed } from "../lib/format";
  import type { Snapshot } from "./history";

  interface Props {
    title: string;
    meaning: string;
    points: { snapshot: Snapshot; value: number; error: number }[];
    budget?: number;
  }
  const { title, meaning, points, budget }: Props = $props();

  const [HEIGHT, TOP, BOTTOM, LEFT] = [160, 14, 136, 46];
  const MOST_LABELS = 8;
  let width = $state(300);

  const extremes = $derived([
    0,
    budget ?? 0,
    ...points.flatMap(({ value, error }) => [value - 2 * error, value + 2 * error]),
  ]);
  const y = $derived(scaleLinear([Math.min(...extremes), Math.max(...extremes)], [BOTTOM, TOP]).nice(4));
  const x = $derived(
    scalePoint(
      points.map(({ snapshot }) => snapshot.id),
      [LEFT, width],
    ).padding(0.6),
  );
  const labelEvery = $derived(Math.ceil(points.length / MOST_LABELS));
</script>

<figure class="card">
  <figcaption><strong>{title}</strong> <span class="muted small">{meaning}</span></figcaption>
  <div bind:clientWidth={width}>
    {#if points.length === 0}
      <p class="muted small">Not measured yet: that takes more of your text.</p>
    {:else}
      <svg
        width="100%"
        height={HEIGHT}
        role="img"
        aria-label="{title} of each snapshot. The history lists the same figures."
      >
        {#each y.ticks(4) as tick (tick)}
          <line class={["grid", { zero: tick === 0 }]} x1={LEFT} x2={width} y1={y(tick)} y2={y(tick)} />
          <text x={LEFT - 8} y={y(tick) + 4} text-anchor="end">{y.tickFormat(4)(tick)}</text>
        {/each}
        {#if budget !== undefined}
          <line class="budget" x1={LEFT} x2={width} y1={y(budget)} y2={y(budget)} />
          <text class="budget" x={width} y={y(budget) - 4} text-anchor="end">budget</text>
        {/if}
        {#each points as { snapshot, value, error }, index (snapshot.id)}
          <g transform="translate({x(snapshot.id)})" class={{ undone: !snapshot.in_effect }}>
            <title>{snapshot.title}: {signed(value)} ± {error.toFixed(4)}</title>
            <path d="M-3 {y(value - 2 * error)}h6m-3 0V{y(value + 2 * error)}m-3 0h6" />
            <circle cy={y(value)} r="4" />
            {#if index % labelEvery === 0}<text y={HEIGHT - 4} text-anchor="middle">
                {snapshot.number}
              </text>{/if}
          </g>
        {/each}
      </svg>
    {/if}
  </div>
</figure>

<style>
  figure {
    padding-bottom: 0.625rem;
  }
  p {
    display: grid;
    place-items: center;
    height: 10rem;
  }
  svg {
    display: block;
    margin-top: 0.25rem;
  }
  text {
    fill: var(--muted);
    font-size: 0.6875rem;
    font-variant-numeric: tabular-nums;
  }
  .grid {
    stroke: var(--line);
    shape-rendering: crispEdges;
  }
  .zero {
    stroke: var(--line-strong);
  }
  line.budget {
    stroke: var(--warning);
    stroke-dasharray: 4 3;
  }
  text.budget {
    fill: var(--warning);
  }
  path,
  circle {
    fill: var(--accent);
    stroke: var(--accent);
    stroke-width: 1.5;
  }
  .undone :is(path, circle) {
    fill: var(--surface);
    stroke: var(--muted);
  }
</style>
