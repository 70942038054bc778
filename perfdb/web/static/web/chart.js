// The interactive history chart. perfdb/web/chart_data.py makes its data.
"use strict";
(async () => {
  const chart = document.getElementById("chart");
  const unzoom = document.getElementById("unzoom");
  const family = getComputedStyle(chart).fontFamily;
  const DASHES = ["solid", "dash", "dot"];
  const MAX_DOTS = 400;
  const MAX_LABELS = 12;
  const MAX_NOTE_LINES = 6;
  // In pixels.
  const [MIN_WIDTH, MARGINS, TICK_WIDTH, LABEL_WIDTH, LETTER_WIDTH] = [280, 90, 120, 105, 6.5];
  const width = () => Math.max(chart.clientWidth, MIN_WIDTH);

  // A long history comes thinned, and in more detail between the address's `from` and `to`.
  async function load() {
    const source = new URL(chart.dataset.source, location.href);
    const asked = new URLSearchParams(location.search);
    for (const end of ["from", "to"]) if (asked.has(end)) source.searchParams.set(end, asked.get(end));
    const answer = await fetch(source).catch(() => null);
    return answer?.ok && !answer.redirected ? answer.json().catch(() => null) : null;
  }

  let data = await load();
  if (!data) {
    chart.innerHTML = '<p class="empty">The history could not be loaded. Reload the page.</p>';
    return;
  }
  let own, last, rowOf, texts, focused;
  if (!data.length) {
    chart.innerHTML = '<p class="empty">Every run of this series is excluded.</p>';
    return;
  }
  const wantsLog = chart.dataset.scale === "log";
  const log = wantsLog && data.lines.every((line) => line.y.every((y) => y > 0));
  const spread = data.length > 1 && data.spread.some(([low, high]) => low !== high);
  const names = ["", ...[...document.querySelectorAll("[data-overlay] span")].map((each) => each.textContent.trim())];

  // Plotly reads its text as a kind of HTML.
  const plain = (text) => text.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);
  const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
  const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
  const amount = (y) => `${digits.format(y)} ${data.unit}`.trim();
  const where = (x) => [cut(data.commits[rowOf.get(x)], 40), data.times[rowOf.get(x)]].filter(Boolean).join(" · ");
  // Not the chart's own width: reading that for each of 50,000 points would lay the page out as often.
  const phone = matchMedia("(max-width: 600px)");
  const narrow = () => phone.matches;
  const note = (title, lines) =>
    [`<b>${plain(title)}</b>`, ...lines.filter(Boolean).map((line) => plain(cut(line, narrow() ? 40 : 80)))].join("<br>");

  function colour(name, opacity = 1) {
    // Only a computed colour has the theme applied.
    chart.style.color = `var(--${name})`;
    return `rgba(${getComputedStyle(chart).color.match(/[\d.]+/g).slice(0, 3)}, ${opacity})`;
  }

  function band() {
    const edge = { x: own.x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
    return [
      { ...edge, y: data.spread.map(([low]) => low) },
      { ...edge, y: data.spread.map(([, high]) => high), fill: "tonexty", fillcolor: colour("line-0", 0.16) },
    ];
  }

  function levels() {
    const edges = [own.x[0], ...data.changes.map((change) => change.x - 0.5), own.x.at(-1)];
    const heights = [data.changes[0].before, ...data.changes.map((change) => change.after)];
    return {
      x: heights.flatMap((_, i) => [edges[i], edges[i + 1], null]),
      y: heights.flatMap((y) => [y, y, null]),
      mode: "lines",
      line: { color: colour("ink", 0.6), width: 1.5 },
      hoverinfo: "skip",
    };
  }

  const hostNote = (line, i) => (line.hosts[line.runs[i]] ? `The host was ${line.hosts[line.runs[i]]}.` : "");
  const hoverTexts = () => data.lines.map((line, index) =>
    line.x.map((x, i) => note(amount(line.y[i]), [names[index], where(x), data.messages[rowOf.get(x)], hostNote(line, i)])));

  function use(loaded) {
    data = loaded;
    [own] = data.lines;
    last = data.length - 1;
    rowOf = new Map(data.places.map((x, row) => [x, row]));
    texts = hoverTexts();
    focused = own.x.length;
  }
  use(data);
  phone.addEventListener("change", () => (texts = hoverTexts()));

  function values(line, index, shown) {
    return {
      x: line.x,
      y: line.y,
      customdata: line.runs,
      hovertext: texts[index],
      hoverinfo: "text",
      mode: (shown <= MAX_DOTS / (narrow() ? 8 : 1) && line.x.length < 5000) || line.x.length === 1 ? "lines+markers" : "lines",
      line: { color: colour(`line-${index}`), width: 1.4, dash: DASHES[index % DASHES.length] },
      marker: { size: shown > 100 ? 3.5 : 5.5 },
    };
  }

  function events(found, symbol, tone, height, describe) {
    return {
      x: found.map((each) => each.x),
      y: found.map(() => height),
      yaxis: "y2",
      customdata: found.map((each) => each.run),
      hovertext: found.map(describe),
      hoverinfo: "text",
      mode: "markers",
      cliponaxis: false,
      marker: { symbol, size: 8, color: colour(tone) },
    };
  }

  const toneOf = (change) => colour({ true: "worse", false: "better", null: "faint" }[change.worse]);

  const upright = (x, color, dash) => ({ type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line: { color, width: 1, dash } });

  function labels([from, to]) {
    const inView = data.changes.filter((change) => change.x >= from && change.x <= to);
    const room = ((to - from) * LABEL_WIDTH) / (width() - MARGINS);
    const size = (change) => Math.abs(Math.log(Math.abs(change.after / change.before))) || 0;
    const rows = [[], []];
    // The largest first, each in the first row that has room for it.
    return inView.sort((a, b) => size(b) - size(a)).slice(0, MAX_LABELS).flatMap((change) => {
      const x = Math.min(Math.max(change.x - 0.5, from + room / 2.2), to - room / 2.2);
      const row = rows.findIndex((taken) => taken.every((other) => Math.abs(other - x) > room));
      if (row < 0) return [];
      rows[row].push(x);
      const word = { true: " worse", false: " better", null: "" }[change.worse];
      return {
        x,
        y: 1,
        yref: "paper",
        yanchor: "bottom",
        yshift: row * 15,
        showarrow: false,
        text: `<b>${plain(change.text.replace("-", "−"))}</b>${word}`,
        font: { color: toneOf(change), size: 11.5 },
      };
    });
  }

  // Notes of one kind at one place share a symbol and a label.
  function notesOf(kind) {
    const found = new Map();
    for (const { x, run, text } of data.notes.filter((each) => each.kind === kind)) {
      found.set(x, { x, run, texts: [...(found.get(x)?.texts ?? []), text] });
    }
    return [...found.values()];
  }

  function describeNotes(title, { run, texts }) {
    const pieces = new RegExp(`\\S.{0,${narrow() ? 38 : 78}}(?=\\s|$)|\\S{1,${narrow() ? 39 : 79}}`, "gu");
    const lines = texts.slice(-MAX_NOTE_LINES).flatMap((text) => text.match(pieces) ?? []);
    const more = texts.length > MAX_NOTE_LINES && `and ${texts.length - MAX_NOTE_LINES} more`;
    return note(run ? title : `${title}, after the last run`, [...lines, more]);
  }

  // People's notes before tags, and the newest first, each in the first row that has room for it.
  function noteLabels([from, to]) {
    const perPixel = (to - from) / (width() - MARGINS);
    const rows = [[], []];
    const inView = ["note", "tag"].flatMap((kind) =>
      notesOf(kind).filter(({ x }) => x >= from && x <= to).sort((a, b) => b.x - a.x).map((each) => ({ ...each, kind })));
    return inView.flatMap(({ x, texts, kind }) => {
      const text = cut(texts.at(-1), narrow() ? 18 : 32) + (texts.length > 1 ? ` +${texts.length - 1}` : "");
      const room = (text.length + 2) * LETTER_WIDTH * perPixel;
      const late = x + room > to;
      const start = late ? x - room : x;
      const row = rows.findIndex((taken) => taken.every(([a, b]) => b < start || a > start + room));
      if (row < 0) return [];
      rows[row].push([start, start + room]);
      return {
        x,
        y: 0.11,
        yref: "paper",
        xanchor: late ? "right" : "left",
        yanchor: "bottom",
        xshift: late ? -2 : 2,
        yshift: row * 16,
        showarrow: false,
        text: plain(text),
        bgcolor: colour("card", 0.75),
        borderpad: 0,
        font: { color: colour(kind === "note" ? "ink" : "faint"), size: 11.5 },
      };
    });
  }

  function heightRange([from, to]) {
    let [low, high] = [Infinity, -Infinity];
    for (const line of data.lines) {
      line.y.forEach((y, i) => {
        if (line.x[i] >= from && line.x[i] <= to) [low, high] = [Math.min(low, y), Math.max(high, y)];
      });
    }
    if (low > high) return undefined;
    if (log) [low, high] = [Math.log10(low), Math.log10(high)];
    const margin = Math.max((high - low) * 0.12, log ? 0.005 : Math.abs(high) * 0.01) || 1;
    // The labels of notes go below the lowest point.
    return [low - margin * (data.notes.length ? 1.8 : 1), high + margin];
  }

  // Plotly's own choice labels every digit, and leaves most of them without their unit.
  function logTicks([low, high] = [0, 0]) {
    if (high - low < 0.8 || high - low > 4) return {};
    const powers = Array.from({ length: 6 }, (_, i) => 10 ** (Math.floor(low) + i));
    const tickvals = powers.flatMap((power) => [power, 2 * power, 5 * power]);
    return { tickvals, ticktext: tickvals.map((y) => `${plain(cut(amount(y), 16))} `) };
  }

  // A zoom is kept as the ids of its first and last run, which outlast new points.
  function zoomInAddress() {
    const asked = new URLSearchParams(location.search);
    const ends = ["from", "to"].map((name) => own.x[own.runs.indexOf(Number(asked.get(name)))]);
    return ends[0] <= ends[1] ? [ends[0] - 0.5, ends[1] + 0.5] : null;
  }

  async function zoomTo(range) {
    const runs = range ? own.runs.filter((_, i) => own.x[i] >= range[0] && own.x[i] <= range[1]) : [];
    const zoomed = (address) => {
      const url = new URL(address);
      for (const [name, run] of [["from", runs[0]], ["to", runs.at(-1)]]) {
        run ? url.searchParams.set(name, run) : url.searchParams.delete(name);
      }
      return url;
    };
    history.replaceState(null, "", zoomed(location.href));
    for (const link of document.querySelectorAll("[data-keeps-zoom]")) link.href = zoomed(link.href);
    await draw();
    if (!data.thinned) return;
    const asked = location.search;
    const detail = await load();
    // A later zoom may have overtaken this one.
    if (!detail?.length || asked !== location.search) return;
    use(detail);
    await draw();
  }

  function draw() {
    const zoom = zoomInAddress();
    const pad = Math.max(0.5, last * 0.01);
    const range = zoom ?? [-pad, last + pad];
    const [first, end] = [Math.max(Math.ceil(range[0]), 0), Math.min(Math.floor(range[1]), last)];
    const count = Math.min(end - first + 1, Math.max(Math.floor((width() - MARGINS) / TICK_WIDTH), 2));
    const even = Array.from({ length: count }, (_, i) => Math.floor(first + ((i + 0.5) * (end - first + 1)) / count));
    const ticks = [...new Set(even.map((x) => data.places.findLast((place) => place <= x)))];
    const marked = data.failures.length + data.systems.length + data.notes.length > 0;
    const named = noteLabels(range);
    const heights = heightRange(range);
    unzoom.hidden = !zoom;
    const traces = [
      ...data.lines.map((line, index) => values(line, index, end - first + 1)),
      ...(spread ? band() : []),
      ...(data.changes.length ? [levels()] : []),
      events(data.failures, "x", "worse", 0.2, (each) => note("Failed", [where(each.x), each.text])),
      events(data.systems, "diamond", "warning", 0.5, (each) => note("System changed", [where(each.x), ...each.lines])),
      events(notesOf("tag"), "square", "faint", 0.2, (each) => describeNotes("Tag", each)),
      events(notesOf("note"), "triangle-up", "ink", 0.8, (each) => describeNotes("Note", each)),
    ];
    const layout = {
      width: width(),
      height: chart.clientHeight,
      margin: { t: 38, r: 14, b: 44, l: 20 },
      font: { family, size: 11.5, color: colour("faint") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      hovermode: "closest",
      hoverdistance: 40,
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("edge"), font: { family, color: colour("ink"), size: 12.5 }, align: "left" },
      xaxis: {
        range,
        anchor: marked ? "y2" : "y",
        tickvals: ticks,
        ticktext: ticks.map((x) => rowOf.get(x)).map((row) => `${data.times[row].slice(0, 10)}<br>${plain(cut(data.commits[row], 14) || data.times[row].slice(11))}`),
        tickangle: 0,
        showgrid: false,
        zeroline: false,
        showline: true,
        linecolor: colour("edge"),
      },
      yaxis: {
        type: log ? "log" : "linear",
        range: heights,
        ...(log ? logTicks(heights) : {}),
        domain: [marked ? 0.12 : 0, 1],
        fixedrange: true,
        ticksuffix: data.unit.length <= 8 ? ` ${plain(data.unit)} ` : " ",
        title: { text: data.unit.length > 8 ? plain(cut(data.unit, 40)) : "" },
        exponentformat: "SI",
        minexponent: 6,
        gridcolor: colour("rule"),
        zeroline: false,
        automargin: true,
      },
      yaxis2: { domain: [0, 0.11], range: [0, 1], visible: false, fixedrange: true },
      shapes: [
        ...data.changes.filter(({ x }) => x >= range[0] && x <= range[1]).slice(-200).map((change) => upright(change.x - 0.5, toneOf(change), "3px,3px")),
        ...named.map(({ x }) => upright(x, colour("faint", 0.7), "1px,3px")),
      ],
      annotations: [...labels(range), ...named],
    };
    return Plotly.react(chart, traces, layout, { displayModeBar: false, doubleClick: false, showTips: false });
  }

  const openRun = (run) => run && location.assign(`${chart.dataset.runs}${run}/`);
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Enter") openRun(own.runs[focused]);
    const next = { ArrowLeft: focused - 1, ArrowRight: focused + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined || !own.x.length) return;
    event.preventDefault();
    focused = Math.min(Math.max(next, 0), own.x.length - 1);
    Plotly.Fx.hover(chart, [{ curveNumber: 0, pointNumber: focused }]);
    const reading = `${amount(own.y[focused])} at ${where(own.x[focused])}`;
    document.getElementById("chart-reading").textContent = [reading, hostNote(own, focused)].filter(Boolean).join(". ");
  });

  const keys = { spread, changes: data.changes.length, failures: data.failures.length, systems: data.systems.length,
    notes: notesOf("note").length, tags: notesOf("tag").length, unlogged: wantsLog && !log };
  for (const key of document.querySelectorAll("[data-key]")) key.hidden = !keys[key.dataset.key];

  if (data.caption) document.getElementById("chart-caption")?.append(data.caption);

  await draw();
  // A finger cannot hover, so its first tap only shows the point.
  let tapped;
  chart.on("plotly_click", ({ points: [{ customdata: run }] }) => {
    if (matchMedia("(hover: hover)").matches || tapped === run) openRun(run);
    tapped = run;
  });
  chart.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) zoomTo(chart.layout.xaxis.range);
  });
  chart.on("plotly_doubleclick", () => zoomTo(null));
  unzoom.addEventListener("click", () => zoomTo(null));
  // Plotly's own resizing would keep the ticks and labels that were chosen for the old width.
  new ResizeObserver(() => width() === chart.layout.width || draw()).observe(chart);
  document.addEventListener("themechange", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
})();
