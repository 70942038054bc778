// Comforts for pages that also work without them. It runs before the first paint, for the theme.
"use strict";
(() => {
  const root = document.documentElement;
  const all = (selector) => [...document.querySelectorAll(selector)];
  root.classList.add("scripted");
  try {
    if (localStorage.theme) root.dataset.theme = localStorage.theme;
  } catch {
    // Storage is blocked, so the system's theme holds.
  }

  function switchTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    document.dispatchEvent(new Event("themechange"));
    localStorage.theme = root.dataset.theme;
  }

  async function copy(button) {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    // There is no clipboard over plain HTTP, and then the selection has to do.
    const done = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    button.textContent = done ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  function showSelection() {
    const every = document.querySelector("[data-select-all]");
    if (!every) return;
    const boxes = all(`[type=checkbox][name=${every.dataset.selectAll}]`);
    const count = boxes.filter((box) => box.checked).length;
    every.checked = count === boxes.length;
    every.indeterminate = count > 0 && !every.checked;
    document.querySelector("[data-selected]").textContent = count ? `${count} selected` : "Select to triage";
    document.querySelector("[data-needs-selection]").hidden = !count;
  }

  // What is ticked for acceptance outlives a change of filter or page, until the verdict changes.
  function keepTicks(changed) {
    const form = document.querySelector("[data-ticks]");
    if (!form) return;
    const boxes = all("[name=tick]");
    let ticks = new Set();
    try {
      const [verdict, kept] = JSON.parse(sessionStorage[form.action] ?? "[]");
      if (verdict === form.dataset.ticks) ticks = new Set(kept);
    } catch {
      // Storage is blocked, so only this page's ticks count.
    }
    for (const box of boxes) {
      if (box !== changed) box.checked ||= ticks.has(box.value);
      ticks.delete(box.value);
    }
    const here = boxes.filter((box) => box.checked).map((box) => box.value);
    const count = here.length + ticks.size;
    form.elements.elsewhere.value = [...ticks].join(" ");
    form.querySelector("[data-tick-count]").textContent = `${count} ticked${ticks.size ? `, of which ${ticks.size} not shown` : ""}`;
    try {
      sessionStorage[form.action] = JSON.stringify([form.dataset.ticks, [...here, ...ticks]]);
    } catch {
      // As above.
    }
  }

  function moveThroughRows(step) {
    const rows = all("[data-row]");
    const at = rows.indexOf(document.activeElement);
    rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.focus();
  }

  // While jobs are under way the page keeps itself fresh, unless someone is working in it.
  let edited = false;
  async function refresh() {
    const main = document.querySelector("main");
    const inUse = () => edited || main.matches(":focus-within, :has(input:checked, details[open])") || !getSelection().isCollapsed;
    if (document.hidden || !main.querySelector("[data-live]") || inUse()) return;
    const answer = await fetch(location.href).catch(() => null);
    if (!answer?.ok || answer.redirected) return;
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!inUse()) main.replaceWith(fresh.querySelector("main"));
    showSelection();
    keepTicks();
  }
  setInterval(refresh, 10_000);
  document.addEventListener("input", ({ target }) => (edited ||= target.matches("main :not([type=checkbox])")));

  const shortcuts = {
    "/": () => all("[data-search]").at(-1)?.focus(),
    j: () => moveThroughRows(1),
    k: () => moveThroughRows(-1),
    x: () => document.activeElement.closest("li")?.querySelector("[type=checkbox]")?.click(),
  };

  addEventListener("DOMContentLoaded", showSelection);
  addEventListener("pageshow", showSelection);
  addEventListener("pageshow", () => keepTicks());

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-theme-switch]")) switchTheme();
    if (target.matches("[data-copy]")) copy(target);
    for (const menu of all(".menu[open]")) menu.open = menu.contains(target);
  });

  document.addEventListener("change", ({ target }) => {
    if (target.dataset.selectAll) {
      for (const box of all(`[type=checkbox][name=${target.dataset.selectAll}]`)) box.checked = target.checked;
    }
    showSelection();
    if (target.name === "tick") keepTicks(target);
    if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
  });

  document.addEventListener("submit", (event) => {
    const question = event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });

  // Empty filters stay out of the address.
  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.method !== "get") return;
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  }, true);

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") for (const menu of all(".menu[open]")) menu.open = false;
    const typing = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !shortcuts[event.key]) return;
    event.preventDefault();
    shortcuts[event.key]();
  });
})();
