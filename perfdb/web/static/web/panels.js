// Says which point of a panel the pointer is near. The server has drawn the panel already.
"use strict";
(() => {
  const MAX_DISTANCE = 40;
  const loaded = new WeakMap();
  const element = (tag, className, textContent = "") => Object.assign(document.createElement(tag), { className, textContent });
  const [tip, ring] = [element("div", "tip"), element("div", "ring")];
  tip.setAttribute("role", "status");
  let shown = null;
  let tapped = null;
  let latest = null;

  function pointsOf(drawing) {
    if (!loaded.has(drawing)) {
      loaded.set(drawing, fetch(drawing.dataset.points).then((answer) => answer.json()).catch(() => []));
    }
    return loaded.get(drawing);
  }

  function show(drawing, point) {
    shown = point ?? null;
    for (const each of document.querySelectorAll(".drawing.leads")) each.classList.remove("leads");
    if (!point) return tip.remove(), ring.remove();
    tip.replaceChildren(...point.lines.map((line, index) => element(index ? "p" : "b", "name", line)));
    drawing.append(ring, tip);
    drawing.classList.toggle("leads", Boolean(point.url));
    const { clientWidth: width, clientHeight: height } = drawing;
    const [x, y] = [point.x * width, point.y * height];
    Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
    const left = Math.max(Math.min(x - tip.offsetWidth / 2, width - tip.offsetWidth + 10), -50);
    const top = y > height / 2 ? y - tip.offsetHeight - 12 : y + 12;
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
  }

  async function follow(event) {
    latest = event;
    const drawing = event.target.closest?.(".drawing");
    if (!drawing) return shown && show(null, null);
    const points = await pointsOf(drawing);
    if (latest !== event) return;
    const box = drawing.getBoundingClientRect();
    let [nearest, least] = [null, MAX_DISTANCE];
    for (const point of points) {
      const distance = Math.hypot(box.left + point.x * box.width - event.clientX, box.top + point.y * box.height - event.clientY);
      if (distance <= least) [nearest, least] = [point, distance];
    }
    show(drawing, nearest);
  }

  document.addEventListener("pointermove", follow);
  document.addEventListener("click", async (event) => {
    if (!event.target.closest(".drawing")) return show(null, null);
    await follow(event);
    // A finger cannot hover, so its first tap only shows the point.
    if (shown?.url && (matchMedia("(hover: hover)").matches || tapped === shown)) location.assign(shown.url);
    tapped = shown;
  });
  document.addEventListener("keydown", async (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Enter: 0 }[event.key];
    if (step === undefined || !event.target.matches(".drawing")) return;
    event.preventDefault();
    const points = await pointsOf(event.target);
    const at = points.indexOf(shown);
    if (!step) return at >= 0 && shown.url && location.assign(shown.url);
    show(event.target, points.at(at < 0 ? Math.min(step, 0) : (at + step) % points.length));
  });
  // An option that is ticked changes the preview, as one that is picked from a list does.
  document.addEventListener("change", ({ target }) => {
    if (target.matches(".panel-form [data-submit-on-change] .field.checkbox input")) target.form.requestSubmit();
  });
})();
