<script lang="ts">
  import { api } from "../api";
  import ChatView from "../chat/ChatView.svelte";
  import Alert from "../components/Alert.svelte";
  import FoldersView from "../folders/FoldersView.svelte";
  import LearningView from "../learning/LearningView.svelte";
  import { attempt } from "../lib/toasts.svelte";
  import MemoryView from "../memory/MemoryView.svelte";
  import SettingsView from "../settings/SettingsView.svelte";
  import { navigation } from "./navigation.svelte";
  import { runShortcut } from "./shortcuts";
  import Sidebar from "./Sidebar.svelte";
  import { refreshAll, status } from "./state.svelte";

  const views = {
    chat: ChatView,
    folders: FoldersView,
    learning: LearningView,
    memory: MemoryView,
    settings: SettingsView,
  };
  const View = $derived(views[navigation.view]);

  const becomeWriter = () => api.start_background().then(refreshAll);

  /** The owner is back, perhaps from the command line. If it is still at work, the banner says so already. */
  function onfocus() {
    if (status.value?.writer === false) becomeWriter().catch(() => {});
  }

  // Read by scripts/speed.ts.
  $effect(() => void requestAnimationFrame(() => performance.mark("interactive")));
</script>

<svelte:window onkeydown={runShortcut} {onfocus} />

<div class="shell">
  <Sidebar />
  <main>
    {#if status.value?.writer === false}
      <div class="banner">
        <Alert
          message="Another Perennial, such as the command line, is using this home. Until it ends, only private chats work here."
          onretry={() => attempt(becomeWriter)}
        />
      </div>
    {/if}
    <div class="view"><View /></div>
  </main>
</div>

<style>
  .shell {
    display: grid;
    grid-template: minmax(0, 1fr) / var(--sidebar-width) minmax(0, 1fr);
    height: 100%;
  }
  main {
    display: flex;
    flex-direction: column;
  }
  .banner {
    padding: 0.75rem 0.75rem 0;
  }
  .view {
    flex: 1;
    min-height: 0;
  }
</style>
