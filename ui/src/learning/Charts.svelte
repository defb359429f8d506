<script lang="ts">
  import Section from "../components/Section.svelte";
  import { learning } from "../shell/state.svelte";
  import Chart from "./Chart.svelte";
  import type { Snapshot } from "./history";

  const { snapshots }: { snapshots: Snapshot[] } = $props();
  const MOST = 40;

  function points(measure: "gain" | "drift") {
    // Tuning has an objective and a budget of its own.
    const read = snapshots.filter(({ tuning }) => !tuning);
    return read.slice(-MOST).flatMap((snapshot) => {
      const value = snapshot[measure];
      return value === null ? [] : [{ snapshot, value, error: snapshot[`${measure}_error`] ?? 0 }];
    });
  }
</script>

<Section
  title="Gain and drift"
  hint="By snapshot, in nats per byte. Bars span two standard errors each way; hollow points were rolled back."
>
  <div>
    <Chart title="Gain" meaning="On your writing. Higher is better." points={points("gain")} />
    <Chart
      title="Drift"
      meaning="On everything else. Lower is better."
      points={points("drift")}
      budget={learning.value?.drift_budget}
    />
  </div>
</Section>

<style>
  div {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr));
    gap: 0.75rem;
  }
</style>
