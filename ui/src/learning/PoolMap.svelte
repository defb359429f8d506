<script lang="ts">
  import Scissors from "@lucide/svelte/icons/scissors";
  import Sprout from "@lucide/svelte/icons/sprout";
  import { api, type ExpertView, type Tier } from "../api";
  import { session } from "../chat/session.svelte";
  import Loaded from "../components/Loaded.svelte";
  import Section from "../components/Section.svelte";
  import { bytes, count } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { changes } from "../shell/state.svelte";

  // Experts move between tiers when the served model reads something, which is during a reply.
  const pool = query(() => [changes.history, session.pending], api.pool_map);

  const TIERS: Record<Tier, string> = { resident: "Resident", cached: "Cached", disk: "On disk" };
  const compact = new Intl.NumberFormat("en", { notation: "compact" });

  function describe({ id, tier, addressed, born, on_trial }: ExpertView): string {
    const birth = born > 0 && `born after ${bytes(born)}`;
    const facts = [
      TIERS[tier].toLowerCase(),
      `addressed ${count(addressed, "time")}`,
      birth,
      on_trial && "on trial",
    ];
    return `Expert ${id}: ${facts.filter(Boolean).join(", ")}`;
  }
</script>

<Section
  title="The pool"
  hint="What learns is a pool of small experts. Each shows how often it was addressed in training."
>
  <div class="card stack">
    <Loaded query={pool}>
      {#snippet children({ experts, pruned })}
        {const most = $derived(Math.max(1, ...experts.map(({ addressed }) => addressed)))}
        {const grown = $derived(experts.filter(({ born }) => born > 0).length)}
        <ul aria-label="Experts">
          {#each experts as expert (expert.id)}
            {const { tier, addressed, born } = $derived(expert)}
            <li class="tile {tier}" title={describe(expert)}>
              <span class="unseen">{describe(expert)}</span>
              <span class="figures" aria-hidden="true">{compact.format(addressed)}</span>
              {#if born > 0}<span class="born"><Sprout /></span>{/if}
              <span class="bar" style:width="{(100 * addressed) / most}%"></span>
            </li>
          {/each}
        </ul>
        <p class="row muted small">
          {#each Object.entries(TIERS) as [tier, name] (tier)}
            {const here = $derived(experts.filter((expert) => expert.tier === tier))}
            <span class="row"><span class="tile key {tier}"></span>{name}: {here.length}</span>
          {/each}
          <span class="row"><Sprout />Born since the start: {grown}</span>
          <span class="row"><Scissors />Pruned: {pruned}</span>
        </p>
        {#if experts.every(({ tier }) => tier === "disk")}
          <p class="muted small">All are on disk until the next reply pages some in.</p>
        {/if}
      {/snippet}
    </Loaded>
  </div>
</Section>

<style>
  ul {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(3.5rem, 1fr));
    gap: 0.375rem;
  }
  .tile {
    position: relative;
    display: grid;
    align-content: space-between;
    height: 3rem;
    padding: 0.375rem;
    border: 1px dashed var(--line-strong);
    border-radius: var(--radius);
    color: var(--muted);
    font-size: var(--tiny);
  }
  .cached {
    border: 1px solid var(--accent);
    background: var(--accent-soft);
    color: var(--accent);
  }
  .resident {
    border: 1px solid var(--accent);
    background: var(--accent);
    color: var(--on-accent);
  }
  p {
    flex-wrap: wrap;
    column-gap: 1.25rem;
  }
  .born {
    position: absolute;
    inset: 0.375rem 0.2rem auto auto;
  }
  .bar {
    height: 3px;
    border-radius: 2px;
    background: currentColor;
  }
  .key {
    height: auto;
    border-radius: 4px;
  }
</style>
