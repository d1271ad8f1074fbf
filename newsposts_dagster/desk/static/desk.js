// Conveniences only: every page works without this file.
"use strict";

const MEASURE_AFTER_MS = 150;
const REFRESH_EVERY_MS = 3000;
const SEND_AGAIN_AFTER_MS = 2000;

// Shortcuts. A story that has only just appeared takes none, so a double press cannot decide one unseen.
document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const open = document.querySelector("details[name][open]");
  if (event.isComposing) return;
  if (key === "Escape") {
    if (!open) return target.blur();
    open.open = false;
    return open.querySelector("summary").focus();
  }
  if (key === "Enter" && target.matches(".decide .panel input")) {
    event.preventDefault();
    return target.closest(".panel").querySelector("button").click();
  }
  if (key === "Enter" && target.matches("[type=checkbox]")) return event.preventDefault();
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea[data-channel]")) {
    return target.form.querySelector(".primary").click();
  }
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) return;
  const control = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key.toLowerCase());
  if (!control || getComputedStyle(control).pointerEvents === "none") return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else if (control.matches(".edit[open] > summary")) control.parentNode.querySelector("textarea").focus();
  else control.click();
});

// Opening a panel puts the cursor in it, and a click on a draft's text starts an edit.
document.addEventListener("click", (event) => {
  const summary = event.target.closest("summary");
  const text = getSelection().isCollapsed && !event.target.closest("a") && event.target.closest(".draft .text");
  const details = summary ? summary.parentNode : text && text.parentNode.querySelector(".edit");
  if (details && !details.open) {
    event.preventDefault();
    details.open = true;
    const field = details.querySelector("textarea, input:not([type=hidden])");
    field?.focus();
    if (field?.dataset.channel) measure(field);
  } else if (!event.target.closest(".decide details")) {
    document.querySelector(".decide details[open]")?.removeAttribute("open");
  }
});

// The second half of a double click would be refused as too late, and hide that the first half worked.
let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - sentAt < SEND_AGAIN_AFTER_MS) event.preventDefault();
  else sentAt = event.timeStamp;
});

// Lengths and findings come from the server, which alone knows how each platform counts.
async function measure(field) {
  const { form, value } = field;
  const gauge = field.closest(".draft, .panel").querySelector(".gauge");
  const fields = { ...Object.fromEntries(new FormData(form)), channel: field.dataset.channel, text: value };
  const request = { method: "POST", body: new URLSearchParams(fields) };
  const reply = await fetch(form.dataset.measure, request).catch(() => null);
  const markup = reply?.ok ? await reply.text() : "The length could not be checked.";
  if (field.value === value) gauge.innerHTML = markup;
}

const timers = new WeakMap();
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.channel) return;
  clearTimeout(timers.get(target));
  timers.set(target, setTimeout(measure, MEASURE_AFTER_MS, target));
});

// A browser that restores a form can put typed text into a closed editor. What would be approved must be in view.
addEventListener("pageshow", () => {
  for (const field of document.querySelectorAll(".edit textarea")) {
    if (field.value === field.defaultValue) continue;
    field.closest("details").open = true;
    measure(field);
  }
});

// Lists keep up by themselves, unless the editor is working in them. A draft under review is never replaced.
const isInUse = (part) =>
  part.matches(":focus-within, :has(details[open])") ||
  !getSelection().isCollapsed ||
  part.querySelector("video")?.currentTime > 0;

async function refresh() {
  const part = document.querySelector("[data-live]");
  if (!part || document.hidden || isInUse(part)) return;
  const reply = await fetch(part.dataset.live, { redirect: "error" });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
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
