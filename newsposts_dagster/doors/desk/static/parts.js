// The parts editor and the composer. The server does the counting, the previews and each change; this shows them in place.
"use strict";

const MEASURE_AFTER_MS = 150;
const OFFLINE = "The desk cannot be reached. What you typed is kept here.";

const fieldsOf = (form) => Object.fromEntries(new FormData(form));
const composer = () => document.getElementById("composer");

// Resolves to the answer's page, and to why it is a refusal if it is one.
async function ask(address, fields) {
  try {
    const reply = await fetch(address, { method: "POST", body: new URLSearchParams(fields) });
    const page = pageOf(await reply.text());
    return { page, trouble: reply.ok ? null : troubleIn(page) };
  } catch {
    return { page: null, trouble: OFFLINE };
  }
}

function troubleIn(page) {
  const parts = [...page.querySelectorAll("[role=alert], .notice > h1, .notice > h1 + p")];
  return parts.map((part) => part.textContent.trim()).join(". ") || OFFLINE;
}

// Adds a line under the editor, or else under the composer.
function say(near, words, tone = "bad") {
  const line = Object.assign(document.createElement("span"), { textContent: words, className: `banner ${tone}` });
  const place = saidNear(near);
  place.append(line);
  if (tone === "bad") line.scrollIntoView({ block: "nearest" });
  return line;
}
const saidNear = (near) => near.closest(".parts")?.querySelector(".said") ?? near.closest("form").querySelector(".send .said");

// Lengths and findings come from the server, which alone knows how each platform counts.
const latest = new WeakMap();
const timers = new WeakMap();
const measured = (element) => element.closest(".parts[data-channel], #composer");

async function measure(part) {
  const form = part.closest("form");
  if (!form?.isConnected) return;
  const { channel } = part.dataset;
  if (!channel) readLink(form);
  const asked = ask(form.dataset.measure, { ...fieldsOf(form), ...(channel && { channel }) });
  latest.set(part, asked);
  const { page, trouble } = await asked;
  if (latest.get(part) !== asked) return;
  saidNear(part).querySelector(".unmeasured")?.remove();
  if (trouble) return say(part, `The preview is out of date. ${trouble}`, "warn unmeasured");
  const fresh = new Map([...page.querySelectorAll("[data-slot]")].map((slot) => [slot.dataset.slot, slot]));
  for (const slot of form.querySelectorAll("[data-slot]")) {
    const next = fresh.get(slot.dataset.slot);
    if (next && next.innerHTML !== slot.innerHTML) slot.replaceChildren(...next.childNodes);
  }
}

// A link is read once, when it is whole. That can take seconds, and the counts do not wait for it.
let linkRead = "";
async function readLink(form) {
  const { value, dataset } = form.elements.link;
  if (!value || value === linkRead || dataset.typing) return;
  linkRead = value;
  const { trouble } = await ask(form.dataset.measure, { ...fieldsOf(form), read: "" });
  if (trouble) linkRead = "";
  else changed(composer());
}

function changed(element) {
  const part = measured(element);
  if (!part) return;
  keep();
  clearTimeout(timers.get(part));
  timers.set(part, setTimeout(measure, MEASURE_AFTER_MS, part));
}

document.addEventListener("input", ({ target, inputType }) => {
  if (target.name === "link") target.dataset.typing = inputType === "insertFromPaste" ? "" : "yes";
  changed(target);
});
document.addEventListener("focusout", ({ target }) => {
  if (!target.dataset?.typing) return;
  target.dataset.typing = "";
  changed(target);
});
document.addEventListener("toggle", ({ target }) => target.open && target.querySelectorAll(".parts").forEach(changed), true);
addEventListener("online", () => document.querySelectorAll("#composer, [open] .parts").forEach(changed));

// Does what a `change` button does. If anything is typed meanwhile it asks again, so that no keystroke is lost.
async function change(id, fields, then) {
  const form = document.getElementById(id).closest("form");
  const snapshot = () => JSON.stringify(fieldsOf(form));
  let sent, answer;
  do {
    sent = snapshot();
    answer = await ask(form.getAttribute("action"), { ...fieldsOf(form), ...fields });
  } while (!answer.trouble && sent !== snapshot());
  const [old, fresh] = [document, answer.page].map((page) => page?.getElementById(id));
  if (answer.trouble || !fresh) return say(old, answer.trouble ?? "This post has changed meanwhile. Reload the page.");
  const typing = document.activeElement.matches("textarea, input") && document.activeElement;
  old.replaceWith(fresh);
  const field = form.elements[typing ? typing.name : then] ?? fresh.querySelector("textarea");
  field?.focus();
  if (typing) field?.setSelectionRange?.(typing.selectionStart, typing.selectionEnd);
  else if (field?.matches("textarea")) field.selectionStart = field.value.length;
  changed(fresh);
}

// Each line does one thing at a time, in the order asked. Nothing can be sent until both are empty.
const lines = { uploads: Promise.resolve(), changes: Promise.resolve() };
let waiting = 0;
function inTurn(line, work) {
  waiting++;
  return (lines[line] = lines[line].then(work).catch(reportError).finally(() => waiting--));
}

async function upload(parts, file, what) {
  const { upload: address, largest, most } = parts.dataset;
  const refuse = (why) => say(parts, `${file.name} cannot be used: ${why}`);
  const chooser = () => [...parts.querySelectorAll("[data-choose]")].find((one) => one.dataset.choose.startsWith(what));
  if (!chooser()) return refuse(parts.querySelector("[name^=images]") ? `a post has ${most} images at most` : "no image can be added here");
  if (file.size > largest) return refuse(`it is larger than ${largest / 1e6} MB`);
  const progress = say(parts, `Adding ${file.name}…`, "info");
  try {
    const headers = { "X-CSRF-Token": parts.closest("form").elements.csrf.value };
    const reply = await fetch(`${address}?${new URLSearchParams({ name: file.name })}`, { method: "POST", headers, body: file });
    const text = await reply.text();
    if (reply.status === 409) return say(parts, text);
    if (!reply.ok) return refuse(troubleIn(pageOf(text)));
    await inTurn("changes", () => {
      const { choose, then } = chooser().dataset;
      return change(parts.querySelector("[data-swap]").id, { change: choose, uploaded: text }, then);
    });
  } catch {
    say(parts, `${file.name} was not added. ${OFFLINE}`);
  } finally {
    progress.remove();
  }
}

function take(parts, files, what = "add-image") {
  saidNear(parts).replaceChildren();
  for (const file of files) inTurn("uploads", () => upload(parts, file, what));
}

let lastBox = null;
document.addEventListener("focusin", ({ target }) => target.matches(".box textarea") && (lastBox = target));

document.addEventListener("click", (event) => {
  const button = event.target.closest("[name=change], [data-choose], [data-insert], [data-discard]");
  if (!button) return;
  if ("discard" in button.dataset) return confirm("Clear all that you have written?") ? forget() : event.preventDefault();
  event.preventDefault();
  if (button.dataset.choose) return button.nextElementSibling.click();
  if (button.dataset.insert) return insert(button.closest(".parts"), button.dataset.insert);
  const { id } = button.closest("[data-swap]");
  button.focus(); // Safari does not
  saidNear(button).replaceChildren();
  // Once the editor has changed again, the number on a button may be another part's.
  const isStale = () => !button.isConnected && /^[\w-]+\.\d/.test(button.value);
  if (event.detail < 2) inTurn("changes", () => isStale() || change(id, { change: button.value }, button.dataset.then));
});

function insert(parts, words) {
  const box = parts.contains(lastBox) ? lastBox : parts.querySelector("textarea");
  const { selectionStart: start, selectionEnd: end } = box;
  box.setRangeText(`${/\S/.test(box.value[start - 1] ?? "") ? " " : ""}${words} `, start, end, "end");
  box.focus();
  changed(box);
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".parts [type=file]")) return;
  take(target.closest(".parts"), [...target.files], target.previousElementSibling.dataset.choose);
  target.value = "";
});

// Anywhere on the composer, a file is for the images that its channels share.
const editorAt = (target) => composer()?.querySelector(".parts") ?? target.closest?.(".draft, .panel")?.querySelector("[open] .parts");

document.addEventListener("paste", (event) => {
  const [parts, data] = [editorAt(event.target), event.clipboardData];
  // A word processor copies its text with a picture of it.
  if (!parts || !data.files.length || (data.types.includes("text/html") && data.getData("text/plain").trim())) return;
  event.preventDefault();
  take(parts, [...data.files]);
});

// A file that misses the editor must not open in place of the page.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const parts = editorAt(event.target);
    parts?.classList.toggle("dropping", name === "dragover");
    if (parts && name === "drop") take(parts, [...event.dataTransfer.files]);
  });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const near = form.id === "composer" ? form : form.querySelector("[open] .parts");
  if (!near) return;
  const why = waiting ? "Wait until the change is in place." : !navigator.onLine && OFFLINE;
  if (!why && submitter?.value !== "check") return;
  event.preventDefault();
  event.stopPropagation();
  saidNear(near).querySelector(".unsent")?.remove();
  if (why) return say(near, why, "bad unsent");
  if (form.elements.link) form.elements.link.dataset.typing = ""; // Enter in a field
  changed(near);
}, true);

// The composer's form is kept in this tab until it has made a draft.
const keptAs = () => `composer ${composer().dataset.keptAs}`;
const forget = () => sessionStorage.removeItem(sessionStorage.getItem("composer"));

function keep() {
  if (!composer() || composer().inert) return;
  const { csrf, ...fields } = fieldsOf(composer());
  sessionStorage.setItem("composer", keptAs());
  sessionStorage.setItem(keptAs(), JSON.stringify(fields));
}

async function restore(form, kept) {
  form.inert = true;
  const { page, trouble } = await ask(form.getAttribute("action"), { ...kept, csrf: form.elements.csrf.value });
  const fresh = page?.getElementById(form.id);
  if (fresh) {
    form.replaceWith(fresh);
    return changed(fresh);
  }
  for (const [name, value] of Object.entries(kept)) if (form.elements[name]?.matches("textarea, [type=url]")) form.elements[name].value = value;
  form.inert = false;
  say(form, `Only the text and the link could be brought back. Reload to try again. ${trouble}`);
}

addEventListener("pageshow", () => {
  const form = composer();
  if (location.hash === "#composed") forget();
  // After this a reload asks for the page, and does not send its older form again.
  if (form || location.hash === "#composed") history.replaceState(null, "", location.pathname);
  const kept = form && "blank" in form.dataset && sessionStorage.getItem(keptAs());
  if (kept) restore(form, JSON.parse(kept));
  else if (form) keep(), form.elements.text.focus({ preventScroll: true });

  // A browser that restores a form can put typed text into a closed editor. What would be approved must be in view.
  for (const field of document.querySelectorAll(".edit :is(textarea, input)")) {
    if (field.value !== field.defaultValue) field.closest("details").open = true;
  }
});
