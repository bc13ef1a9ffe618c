"use strict";

const PULSE_MS = 2000, BUSY_PULSE_MS = 400;
const byId = (id) => document.getElementById(id);
const correction = byId("correction");
const visit = new URLSearchParams(JSON.parse(document.body.dataset.visit));
let sent = false;

function focusAtEnd(field) {
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

function askForCorrection(wanted) {
  correction.hidden = !wanted;
  const box = byId("corrected");
  if (!wanted) return document.activeElement.blur();
  box.focus();
  // Typing replaces an answer. It must not replace a whole set of tests.
  if (!("document" in box.dataset)) box.select();
}

// A note or a correction that is not saved yet waits with its problem until the reviewer comes back.
function keepDraft(field) {
  const key = JSON.stringify([location.pathname.split("/")[1], field.form.dataset.draft, field.name]);
  const keep = () => sessionStorage.setItem(key, field.value);
  field.addEventListener("input", keep);
  if ("restored" in field.form.dataset) keep();
  else field.value = sessionStorage.getItem(key) ?? field.value;
}

// The server has escaped whatever a prompt or a rollout holds.
async function fetchPart(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Error(await response.text());
  const part = document.createElement("template");
  part.innerHTML = await response.text();
  return part.content;
}

async function showAttempt(address, group) {
  const target = group.lastElementChild;
  try {
    target.replaceChildren(await fetchPart(address));
  } catch (error) {
    target.textContent = `This could not be loaded. Is passband review still running? (${error.message})`;
  }
  if (!group.open || document.activeElement.matches("input, textarea")) return;
  // With the focus here, Space and the up and down arrows scroll the attempt.
  target.querySelector(".rollout")?.focus({ preventScroll: true });
  group.scrollIntoView({ block: "start" });
}

function readNextGroup() {
  const groups = [...document.querySelectorAll(".group")];
  const at = groups.findIndex((group) => group.open);
  const next = groups[(at + 1) % groups.length];
  next.open = !next.open;
}

// Renews the claim on this problem, and brings top-ups and other reviewers' verdicts.
async function pulse() {
  try {
    const fresh = await fetchPart("pulse", { method: "POST", body: visit });
    const [others, evidence] = ["others", "evidence"].map((id) => fresh.getElementById(id));
    if (others.innerHTML !== byId("others").innerHTML) byId("others").replaceChildren(...others.childNodes);
    const shown = byId("evidence");
    // An attempt that is being read is not snatched away.
    if (evidence && evidence.dataset.version !== shown.dataset.version && !shown.querySelector(".group[open]")) {
      shown.replaceWith(evidence);
    }
  } catch {
    // Leaving the page, or ending the review, cuts a request short. What is shown still holds.
  }
  awaitPulse();
}

function awaitPulse() {
  const waiting = document.querySelector("#evidence[data-busy]:not(:has(.group[open]))");
  setTimeout(pulse, waiting ? BUSY_PULSE_MS : PULSE_MS);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.id === "correct" || button?.id === "cancel") askForCorrection(button.id === "correct");
  if (button?.id === "read") readNextGroup();
  if (button?.dataset.load) showAttempt(button.dataset.load, button.closest(".group"));
});

document.addEventListener("toggle", ({ target }) => {
  if (target.open && target.dataset.load) showAttempt(target.dataset.load, target);
}, true);

// A second key before the next problem is on screen must not give this one a second verdict.
document.addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = true;
});
window.addEventListener("pageshow", () => { sent = false; });
window.addEventListener("pagehide", () => navigator.sendBeacon("leave", visit));

byId("domain")?.addEventListener("change", ({ target }) => target.form.submit());
// Without a path, the cookie goes only to this page's own address.
byId("name").addEventListener("input", ({ target }) => {
  document.cookie = `name=${encodeURIComponent(target.value)}; SameSite=Strict`;
});

function onTypedKey(event) {
  if (event.key !== "Enter") return;
  const makesLine = event.shiftKey || ("document" in event.target.dataset && !(event.ctrlKey || event.metaKey));
  if (makesLine) return;
  event.preventDefault();
  if (correction && !correction.hidden) byId("save").click();
  else event.target.blur();
}

function onShortcut(event) {
  const key = event.key.toLowerCase();
  if (key === "t") {
    const folds = [...document.querySelectorAll(".group[open] .reasoning")];
    const open = folds.some((fold) => !fold.open);
    return folds.forEach((fold) => { fold.open = open; });
  }
  const keyed = [...document.querySelectorAll("[data-key]:not(.group:not([open]) *)")];
  const control = keyed.find(({ dataset }) => dataset.key.toLowerCase() === key);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) focusAtEnd(control);
  else control.click();
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.isComposing) return;
  const typing = event.target.matches("input, textarea, select");
  if (event.key === "Escape") {
    if (correction && !correction.hidden) askForCorrection(false);
    else if (!typing) document.querySelector(".group[open]")?.removeAttribute("open");
    event.target.blur();
  } else if (typing) onTypedKey(event);
  else if (!event.repeat && !event.ctrlKey && !event.metaKey) onShortcut(event);
});

document.querySelectorAll("#note, #corrected").forEach(keepDraft);
if (correction && !correction.hidden) askForCorrection(true);
awaitPulse();
document.body.dataset.ready = "";
