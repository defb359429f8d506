<!-- @component Shows a query's value, or that it is loading, or why it failed. -->
<script lang="ts" generics="T">
  import type { Snippet } from "svelte";
  import type { Query } from "../lib/query.svelte";
  import Alert from "./Alert.svelte";
  import Waiting from "./Waiting.svelte";

  interface Props {
    query: Query<T>;
    waiting?: string;
    children: Snippet<[T]>;
  }
  const { query, waiting = "Loading…", children }: Props = $props();
</script>

{#if query.problem}
  <Alert message={query.problem} onretry={() => query.refresh()} />
{:else if query.value === undefined}
  <Waiting label={waiting} />
{:else}
  {@render children(query.value)}
{/if}
