<script lang="ts">
  import Folder from "@lucide/svelte/icons/folder";
  import Empty from "../components/Empty.svelte";
  import Loaded from "../components/Loaded.svelte";
  import Page from "../components/Page.svelte";
  import { folders } from "../shell/state.svelte";
  import AddFolder from "./AddFolder.svelte";
  import FolderCard from "./FolderCard.svelte";
  import ForgottenPaths from "./ForgottenPaths.svelte";
</script>

<Page
  title="Folders"
  lead="The notes that Perennial answers from. New and edited files are picked up by themselves."
>
  <AddFolder />
  <Loaded query={folders}>
    {#snippet children(watched)}
      <div class="stack">
        {#each watched as folder (folder.path)}
          <FolderCard {folder} />
        {:else}
          <Empty icon={Folder} title="No folders yet">
            Markdown, text, PDF, Word, web pages and mail all work. Your files are only read, never changed.
          </Empty>
        {/each}
      </div>
    {/snippet}
  </Loaded>
  <ForgottenPaths />
</Page>
