"use strict";

const byId = (id) => document.getElementById(id);
const correction = byId("correction");
let sent = false;

function askForCorrection(wanted) {
  correction.hidden = !wanted;
  if (wanted) {
    byId("corrected").focus();
    byId("corrected").select();
  } else {
    document.activeElement.blur();
  }
}

// The server has escaped whatever a prompt or a rollout holds.
async function fetchPart(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(await response.text());
  const part = document.createElement("template");
  part.innerHTML = await response.text();
  return part.content;
}

async function load(address, target) {
  try {
    target.replaceChildren(await fetchPart(address));
    target.scrollIntoView({ block: "nearest" });
  } catch (error) {
    target.textContent = `This could not be loaded. Is passband review still running? (${error.message})`;
  }
}

async function awaitTopUp() {
  while (byId("evidence")?.dataset.refresh) {
    await new Promise((resume) => setTimeout(resume, 400));
    const shown = byId("evidence");
    const fresh = (await fetchPart(shown.dataset.refresh)).firstElementChild;
    // An attempt that is being read is not snatched away.
    if (!fresh.dataset.refresh && !shown.querySelector("details[open]")) shown.replaceWith(fresh);
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.id === "correct" || button?.id === "cancel") askForCorrection(button.id === "correct");
  if (button?.dataset.load) load(button.dataset.load, button.closest("details").lastElementChild);
});

document.addEventListener("toggle", ({ target }) => {
  if (target.open && target.dataset.load) load(target.dataset.load, target.lastElementChild);
}, true);

// A second key before the next problem is on screen must not give this one a second verdict.
document.addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = true;
});
window.addEventListener("pageshow", () => { sent = false; });

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const typing = event.target.matches("input, textarea");
  const correcting = correction && !correction.hidden;
  if (event.key === "Escape") {
    if (correcting) askForCorrection(false);
    event.target.blur();
  } else if (typing && event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    if (correcting) byId("save").click();
    else event.target.blur();
  } else if (!typing && !event.repeat) {
    const keyed = [...document.querySelectorAll("[data-key]")];
    const control = keyed.find(({ dataset }) => dataset.key.toLowerCase() === event.key.toLowerCase());
    if (!control) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else control.click();
  }
});

if (correction && !correction.hidden) askForCorrection(true);
// Leaving the page, or ending the review, cuts a request short. The evidence that is shown still holds.
awaitTopUp().catch(() => {});
document.body.dataset.ready = "";
