<script lang="ts">
  import { api } from "../api";
  import Loaded from "../components/Loaded.svelte";
  import Page from "../components/Page.svelte";
  import { query } from "../lib/query.svelte";
  import SettingSwitch from "../settings/SettingSwitch.svelte";
  import { changes } from "../shell/state.svelte";
  import Charts from "./Charts.svelte";
  import Compare from "./Compare.svelte";
  import { numbered } from "./history";
  import LeftOut from "./LeftOut.svelte";
  import PoolMap from "./PoolMap.svelte";
  import ReadNow from "./ReadNow.svelte";
  import Showcase from "./Showcase.svelte";
  import Summary from "./Summary.svelte";
  import Timeline from "./Timeline.svelte";
  import Tuning from "./Tuning.svelte";

  const history = query(
    () => [changes.history],
    async () => ({ snapshots: numbered(await api.snapshots()), rejections: await api.rejections() }),
  );
</script>

<Page
  title="Learning"
  lead="Every change to the model is checked on text that it never trains on, and can be rolled back."
>
  <Loaded query={history}>
    {#snippet children({ snapshots, rejections })}
      {const current = $derived(snapshots.find((snapshot) => snapshot.current))}
      {#if current}
        {const ofThisModel = $derived(snapshots.filter(({ model }) => model === current.model))}
        <div class="stack">
          <Summary {current} parent={snapshots.find(({ id }) => id === current.parent)} />
          <div class="card ruled">
            <SettingSwitch key="learning.folders" />
            <SettingSwitch key="learning.chat" />
            <ReadNow />
          </div>
        </div>
        {#if current.parent && !current.tuning}<Showcase snapshot={current.id} />{/if}
        <Tuning snapshot={current.id} />
        {#if ofThisModel.some(({ parent, tuning }) => parent && !tuning)}
          <Charts snapshots={ofThisModel} />
        {/if}
        <Timeline {snapshots} {rejections} {current} />
        {#if ofThisModel.length > 1}<Compare
            snapshots={ofThisModel.filter(({ retained }) => retained)}
            {current}
          />{/if}
        <LeftOut />
        <PoolMap />
      {/if}
    {/snippet}
  </Loaded>
</Page>
