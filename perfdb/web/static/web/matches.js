// Shows what a form's pattern matches while it is typed. Without it, a button does the same.
"use strict";
(() => {
  const box = document.querySelector("[data-matches]");
  const { pattern, environment, preview } = box.closest("form").elements;
  let timer, asked;
  preview.hidden = true;

  async function show() {
    const query = (asked = new URLSearchParams({ pattern: pattern.value, environment: environment.value }));
    const answer = await fetch(`${box.dataset.matches}?${query}`).catch(() => null);
    const html = answer?.ok && !answer.redirected ? await answer.text() : "";
    // An earlier answer may arrive after a later one.
    if (query === asked) box.innerHTML = html;
  }

  for (const field of [pattern, environment]) {
    field.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(show, 250);
    });
  }
})();
