// After each edit, send the form and show the server's view of it. Nothing is saved.
"use strict";

const builder = document.getElementById("builder");
const view = document.getElementById("view");
let timer, latest;

async function tryIt() {
  const body = new FormData(builder);
  body.delete("calendar");
  const mine = (latest = fetch(builder.dataset.try, { method: "POST", body }));
  const response = await mine.catch(() => null);
  const html = response?.ok ? await response.text() : "";
  if (mine !== latest) return;
  view.innerHTML = html;
  if (!html) view.textContent = "The console did not answer, so there is nothing to show.";
}

builder.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(tryIt, 200);
});
