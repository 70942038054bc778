// Refreshes a field's suggestions while it is typed in. Without it, the first ones stay.
"use strict";
(() => {
  let timer, asked;

  async function show(field) {
    const url = (asked = new URL(field.list.dataset.source, location));
    url.searchParams.set("q", field.value.trim().slice(0, 200));
    const answer = await fetch(url).then((got) => (got.ok ? got.json() : null)).catch(() => null);
    // An earlier answer may arrive after a later one.
    if (!answer || url !== asked) return;
    const label = ({ kind, description }) => (description ? `${kind}: ${description}` : kind);
    field.list.replaceChildren(...answer.results.map((each) => new Option(label(each), each.name)));
  }

  for (const type of ["input", "focusin"]) {
    document.addEventListener(type, ({ target }) => {
      if (!target.list?.dataset.source) return;
      clearTimeout(timer);
      timer = setTimeout(show, 150, target);
    });
  }
})();
