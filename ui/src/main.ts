import "@fontsource-variable/inter/wght.css";
import "@fontsource-variable/source-serif-4/wght.css";
import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/controls.css";
import { mount } from "svelte";
import App from "./App.svelte";
import { messageOf, report } from "./lib/toasts.svelte";

// A fault of our own must not look like a click that did nothing.
const reportFault = (fault: unknown) =>
  fault && report(`The window met an internal error. ${messageOf(fault)}`);
addEventListener("error", ({ error }) => reportFault(error));
addEventListener("unhandledrejection", ({ reason }) => reportFault(reason));

mount(App, { target: document.body });
