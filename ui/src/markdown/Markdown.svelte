<!--
@component Markdown from a model, which may repeat anything in a note. Tokens become elements one by one and
no string is ever parsed as HTML, so markup stays text, and an image or a link fetches nothing.
-->
<script lang="ts">
  import { Lexer } from "marked";
  import Tokens from "./Tokens.svelte";

  const { text }: { text: string } = $props();
  const tokens = $derived(Lexer.lex(text, { gfm: true }));
</script>

<div class="prose"><Tokens {tokens} /></div>

<style>
  .prose {
    overflow-wrap: anywhere;
  }
  .prose :global {
    :is(p, ul, ol, blockquote, figure, table, hr, h3):not(:first-child) {
      margin-top: 0.75em;
    }
    /* Small models often write verse or code without fencing it. */
    p,
    li {
      white-space: pre-wrap;
    }
    blockquote p {
      white-space: normal;
    }
    ul,
    ol {
      padding-inline-start: 1.5em;
      list-style: revert;
    }
    li:not(:first-child),
    li > :is(ul, ol):not(:first-child) {
      margin-top: 0.25em;
    }
    code {
      font: 0.86em/1.55 var(--mono);
    }
    :not(pre) > code {
      padding: 0.1em 0.35em;
      border-radius: 4px;
      background: var(--sunken);
    }
    table {
      border-collapse: collapse;
      font-size: 0.93em;
    }
    th,
    td {
      padding: 0.35em 1em 0.35em 0;
      border-bottom: 1px solid var(--line);
      text-align: start;
    }
    hr {
      border: 0;
      border-top: 1px solid var(--line);
    }
  }
</style>
