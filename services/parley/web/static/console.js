// While a page has a [data-poll] element, fetch the page again and swap each [data-live] part
// that has changed. The server renders everything; every page also works without this.
"use strict";

const PAUSE = 1000;
const shown = new Map([...document.querySelectorAll("[data-live]")].map((p) => [p.id, p.outerHTML]));

function swap(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement;
  const key = (control) => control.getAttribute("href") ?? control.id + control.textContent;
  part.replaceWith(fresh);
  if (focused) {
    const controls = [...fresh.querySelectorAll("a, button, input, summary")];
    controls.find((control) => key(control) === key(focused))?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  document.getElementById("stopped").hidden = response !== null && response.status !== 403;
  if (!response?.headers.get("content-type")?.startsWith("text/html")) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const polled = document.querySelector("[data-poll]");
  if (!page.getElementById(polled.id)) return location.reload();
  document.title = page.title;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (part && shown.get(fresh.id) !== fresh.outerHTML) {
      shown.set(fresh.id, fresh.outerHTML);
      swap(part, fresh);
    }
  }
}

async function poll() {
  while (document.querySelector("[data-poll]")) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
    await refresh().catch(console.error);
  }
}

document.addEventListener("click", async ({ target }) => {
  if (target.dataset?.copy) {
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
    target.textContent = "Copied";
  }
});

poll();
