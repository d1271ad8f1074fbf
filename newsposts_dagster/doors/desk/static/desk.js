// Conveniences only: every page works without this file. The parts editor's are in parts.js.
"use strict";

const REFRESH_EVERY_MS = 3000;
const SEND_AGAIN_AFTER_MS = 2000;

const FIELDS = "textarea, select, input:not([type=checkbox])";

// Keys that are typed at no field are a sentence gone astray, so the rest of it must not work the page.
const isAstray = () => document.documentElement.classList.contains("typing-astray");
const setAstray = (astray) => document.documentElement.classList.toggle("typing-astray", astray);
document.addEventListener("pointerup", () => setAstray(false));
document.addEventListener("focusin", () => setAstray(false));

// So are those that began on the last page, while it was on its way out.
let leaving = false;
addEventListener("beforeunload", () => (leaving = true));
setAstray(sessionStorage.getItem("astray") !== null);
sessionStorage.removeItem("astray");
addEventListener("DOMContentLoaded", () => document.querySelector(".decide") || setAstray(false));

// A click leaves no focus on a button that decides, where a space or Enter would press it later.
document.addEventListener("mousedown", (event) => event.target.closest(".decide button") && event.preventDefault());

// No key that can be typed approves: that takes Ctrl+Enter, or the button itself. Letters only open and move.
document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.isComposing) return;
  if (key === "Escape") return closePanel(target);
  if (key === "Enter") return event.ctrlKey || event.metaKey ? confirmByKeys(event) : enter(event);
  if (key?.length !== 1 || key === " " || event.ctrlKey || event.metaKey || event.altKey) return;
  const moves = "jk".includes(key.toLowerCase());
  if (leaving && !moves) sessionStorage.setItem("astray", "");
  if (target.matches(`${FIELDS}, video`) || event.repeat || isAstray()) return;
  const control = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key.toLowerCase());
  target.blur();
  if (!control) return setAstray(!moves && (document.readyState === "loading" || !!document.querySelector(".decide")));
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else if (control.matches("details[open] > summary")) fieldOf(control.parentNode).focus();
  else control.click();
});

function enter(event) {
  const { target } = event;
  if (!target.matches(".decide .panel input, [type=checkbox]")) return;
  event.preventDefault();
  target.closest(".panel")?.querySelector("[data-enter]")?.click();
}

// It presses the open panel's button, or else Approve.
function confirmByKeys(event) {
  const { target } = event;
  if (target.matches("a")) return;
  const bar = document.querySelector(".decide");
  const panel = target.closest(".panel") ?? bar?.querySelector("[open] .panel");
  const button = panel
    ? panel.querySelector(bar?.contains(panel) ? "button" : "[value=correct]")
    : document.querySelector(".decide [value=approve], [data-confirm]");
  if (!button) return;
  event.preventDefault();
  const shielded = [...document.querySelectorAll(".shield")].some((one) => getComputedStyle(one).visibility === "visible");
  if (!event.repeat && !isAstray() && !shielded) button.click();
}

function closePanel(target) {
  const open = document.querySelector("details[name][open]");
  setAstray(false);
  if (!open) return target.blur();
  open.open = false;
  open.querySelector("summary").focus();
}

const fieldOf = (details) => details.querySelector("textarea, input:not([type=hidden])");
const isFilled = (field) => field.value !== "" || field.validity.badInput;

// Opening a panel puts the cursor in it, and a click on a draft's text starts an edit.
// A click elsewhere closes a panel only if that loses nothing.
document.addEventListener("click", (event) => {
  const summary = event.target.closest("summary");
  const text = getSelection().isCollapsed && !event.target.closest("a") && event.target.closest(".draft .text");
  const details = summary ? summary.parentNode : text && text.closest(".draft").querySelector(".edit");
  if (details && !details.open) {
    event.preventDefault();
    details.open = true;
    fieldOf(details)?.focus();
  } else if (!event.target.closest(".decide details, .decide button")) {
    const open = document.querySelector(".decide details[open]");
    if (open && ![...open.querySelectorAll("input")].some(isFilled)) open.open = false;
  }
});

// A time that is out of view is no longer chosen.
function forgetHiddenTime() {
  for (const field of document.querySelectorAll(".decide details:not([open]) [type=datetime-local]")) field.value = "";
}
document.addEventListener("toggle", forgetHiddenTime, true);
document.addEventListener("submit", forgetHiddenTime);

// The second half of a double click would be refused as too late, and hide that the first half worked.
let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - sentAt < SEND_AGAIN_AFTER_MS) event.preventDefault();
  else sentAt = event.timeStamp;
});

// Lists keep up by themselves, unless the editor is working in them. A draft under review is never replaced.
const isInUse = (part) =>
  part.matches(":focus-within, :has(details[open])") ||
  !getSelection().isCollapsed ||
  part.querySelector("video")?.currentTime > 0;

// The parser runs no script, so it would show what is meant for a browser without any.
function pageOf(markup) {
  const page = new DOMParser().parseFromString(markup, "text/html");
  for (const fallback of page.querySelectorAll("noscript")) fallback.remove();
  return page;
}

async function refresh() {
  const part = document.querySelector("[data-live]");
  if (!part || document.hidden || isInUse(part)) return;
  for (const fallback of part.querySelectorAll("noscript")) fallback.remove();
  const reply = await fetch(part.dataset.live, { redirect: "error" });
  const page = pageOf(await reply.text());
  const [switcher, counted] = [document, page].map((each) => each.getElementById("switcher"));
  if (switcher && counted && !counted.isEqualNode(switcher) && !isInUse(switcher)) switcher.replaceWith(counted);
  const fresh = reply.ok && page.getElementById(part.id);
  if (!fresh || fresh.isEqualNode(part) || isInUse(part)) return;
  const { scrollTop } = part;
  part.replaceWith(fresh);
  fresh.scrollTop = scrollTop;
  document.title = page.title;
}

(function keepUp() {
  setTimeout(() => refresh().catch(() => {}).then(keepUp), REFRESH_EVERY_MS);
})();
