// Filters and sorts the report, and copies its commands. The address holds the filters, the order and the open card.
// It writes only text, never markup.

/**
 * @template {Element} T
 * @param {new () => T} type
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {T[]}
 */
function all(type, selector, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

const fields = [...all(HTMLInputElement, "#filters input"), ...all(HTMLSelectElement, "#filters select")];
const shortcuts = all(HTMLButtonElement, "[data-filter]");
const rows = all(HTMLTableRowElement, "#matrix tbody tr");
const clusters = all(HTMLDetailsElement, ".cluster");
const mentions = all(HTMLElement, "[data-cluster]");
const collator = new Intl.Collator(undefined, { numeric: true });

const headings = all(HTMLTableCellElement, "#matrix thead th");
const MOST_NAMES = 12;
/** A browser is slow to lay out more of one list. */
const MOST_LISTED = 500;

// What a cluster is called, runs, is tagged with and fails at, without the labels that every card has.
const searchable = clusters.map((cluster) => {
  const parts = all(HTMLElement, "summary > *, aside code, article h4 code, article > p", cluster);
  const { check, team, stage, readiness } = cluster.dataset;
  return [check, team, stage, readiness, ...parts.map((part) => part.textContent)].join(" ").toLowerCase();
});

/** @type {Map<HTMLElement, Record<string, string[] | undefined>>} */
const tilesByTeam = new Map(clusters.map((cluster) => [cluster, JSON.parse(cluster.dataset.tiles ?? "{}")]));

/** What these say of the whole fleet. */
const unfiltered = new Map(all(HTMLElement, "h1, #cost, #changes h2").map((line) => [line, line.textContent ?? ""]));

let openCard = "";

/**
 * @param {string} name
 * @returns {string}
 */
function chosen(name) {
  return fields.find((field) => field.name === name)?.value ?? "";
}

/**
 * Those of the chosen team's part in it. A cluster in which the team has no part has none.
 * @param {HTMLElement} cluster
 * @returns {string[]}
 */
function tilesOf(cluster) {
  const tiles = tilesByTeam.get(cluster) ?? {};
  return (Object.hasOwn(tiles, chosen("team")) && tiles[chosen("team")]) || [];
}

/** @returns {void} */
function filter() {
  const words = chosen("search").toLowerCase().split(/\s+/);
  const [check, status, team] = ["check", "status", "team"].map(chosen);
  const exact = fields.filter(({ name, value }) => value && !["search", "check", "status", "team"].includes(name));
  const applied = fields.filter((field) => field.value).map((field) => `${field.name}: ${field.value}`);
  /** @type {(it: HTMLElement) => boolean} */
  const isTeams = (it) => !team || (it.dataset.of ?? team) === team;
  const fitting = clusters.filter(
    (cluster, index) =>
      tilesOf(cluster).length > 0 &&
      (!check || cluster.dataset.check?.split(" ").includes(check)) &&
      exact.every(({ name, value }) => cluster.dataset[name] === value) &&
      words.every((word) => searchable[index].includes(word)),
  );
  const shown = fitting.filter((cluster) => !status || tilesOf(cluster).includes(status));
  const cards = new Map(shown.map((cluster) => [cluster.id, cluster]));
  for (const cluster of clusters) cluster.hidden = !cards.has(cluster.id);
  for (const part of all(HTMLElement, ".cluster [data-of]")) {
    part.hidden = !isTeams(part) || (check !== "" && part.tagName === "ARTICLE" && part.dataset.rule !== check);
  }
  for (const mention of mentions) {
    const id = mention.dataset.cluster;
    // A cluster that is gone has a team, and nothing else to filter by.
    mention.hidden = !isTeams(mention) || (id ? !cards.has(id) : applied.length > (team ? 1 : 0));
  }
  for (const row of rows) {
    const card = cards.get(row.dataset.cluster ?? "");
    const own = team && card ? all(HTMLElement, "[data-rule]", card).filter(isTeams) : null;
    for (const link of all(HTMLElement, "[data-rule]", row)) {
      link.hidden = own !== null && !own.some((result) => result.dataset.rule === link.dataset.rule);
    }
  }
  all(HTMLElement, ".group").forEach(countNames);
  for (const tile of all(HTMLButtonElement, ".tile")) {
    const count = fitting.filter((cluster) => tilesOf(cluster).includes(tile.value)).length;
    tile.classList.toggle("empty", count === 0);
    tile.querySelector("b")?.replaceChildren(String(count));
  }
  for (const shortcut of shortcuts) {
    shortcut.setAttribute("aria-pressed", String(chosen(shortcut.dataset.filter ?? "") === shortcut.value));
  }
  for (const [line, text] of unfiltered) line.textContent = applied.length > 0 ? restate(line, text, shown) : text;
  shorten();
  const listed = shown.length > MOST_LISTED ? `match, the first ${MOST_LISTED} shown` : "shown";
  const count = `${shown.length} of ${clusters.length} ${listed}`;
  for (const output of all(HTMLElement, "#shown")) output.textContent = count;
  for (const line of all(HTMLElement, "#applied")) line.textContent = [count, ...applied].join(" · ");
  for (const notice of all(HTMLElement, "#nothing")) notice.hidden = shown.length > 0;
}

/** @returns {void} */
function shorten() {
  for (const list of ["#matrix tbody > tr", ".cluster", "#changes li", "#errors li", "#actions li"]) {
    const items = all(HTMLElement, `${list}:not([hidden])`);
    for (const [index, item] of items.entries()) item.classList.toggle("beyond", index >= MOST_LISTED);
    if (items.length > MOST_LISTED) items[0].closest("section")?.setAttribute("data-more", String(items.length - MOST_LISTED));
    else document.querySelector(list)?.closest("section")?.removeAttribute("data-more");
  }
}

/**
 * @param {HTMLElement} group
 * @returns {void}
 */
function countNames(group) {
  const names = all(HTMLElement, ".names a:not([hidden])", group);
  const more = names.length - MOST_NAMES;
  group.hidden = names.length === 0;
  for (const [index, name] of names.entries()) name.classList.toggle("beyond", index >= MOST_NAMES);
  group.querySelector(".count")?.replaceChildren(String(names.length));
  group.querySelector(".more")?.replaceChildren(more > 0 ? `and ${more} more` : "");
}

/**
 * The headline, the cost or the title of the changes, for the clusters that are shown.
 * @param {HTMLElement} line
 * @param {string} ofFleet
 * @param {HTMLElement[]} shown
 * @returns {string}
 */
function restate(line, ofFleet, shown) {
  const team = chosen("team");
  if (line.id === "cost") {
    const own = shown.filter((cluster) => !team || cluster.dataset.team === team);
    const [now, soon] = [0, 1].map((index) =>
      own.reduce((sum, cluster) => sum + Number(cluster.dataset.costs?.split(" ")[index]), 0).toLocaleString("en"),
    );
    return `For ${team || "these"}, known extended support costs $${now} a month, and within 90 days $${soon}.`;
  }
  if (line.tagName === "H2") {
    const kinds = all(HTMLElement, "#changes li:not([hidden])").map((change) => change.dataset.kind);
    const counts = [...new Set(kinds)].map((kind) => `${kinds.filter((each) => each === kind).length} ${kind}`);
    return `${ofFleet.split(": ")[0]}: ${counts.join(", ") || "nothing"}`;
  }
  const [failing, unread] = [
    ["critical", "warning"],
    ["incomplete", "partly-checked"],
  ].map((tiles) => shown.filter((cluster) => tilesOf(cluster).some((tile) => tiles.includes(tile))).length);
  const gap = unread > 0 ? `, and ${unread} not fully checked` : "";
  return `${team || "Filtered"}: ${failing} of ${shown.length} to attend to${gap}`;
}

/** @returns {string} */
function address() {
  const query = new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
  for (const heading of headings) if (heading.ariaSort) query.set(heading.ariaSort, heading.textContent ?? "");
  return `#${openCard}${query.size > 0 ? `?${query}` : ""}`;
}

/**
 * A link may be older than the report.
 * @returns {void}
 */
function followAddress() {
  const [card, query] = location.hash.slice(1).split("?");
  const values = new URLSearchParams(query);
  for (const field of fields) field.value = values.get(field.name) ?? "";
  const order = ["ascending", "descending"].find((each) => values.has(each)) ?? null;
  sort(headings.find((heading) => heading.textContent === values.get(order ?? "")), order);
  const lost = [...values].filter(([name, value]) => name !== order && chosen(name) !== value);
  const remarks = lost.map(([name, value]) => `This report has no choice of ${name} ${value}, so that filter is off.`);
  openCard = card;
  filter();
  const cluster = clusters.find((each) => each.id === card);
  if (card && !cluster) remarks.push(`The cluster ${card} is not in this report.`);
  if (cluster?.hidden) {
    remarks.push(`${card} no longer matches the link's filters, so they are off.`);
    for (const field of fields) field.value = "";
    filter();
  }
  for (const notice of all(HTMLElement, "#notice")) {
    notice.textContent = remarks.join(" ");
    notice.hidden = remarks.length === 0;
  }
  reveal();
}

/** @returns {void} */
function apply() {
  filter();
  history.replaceState(null, "", address());
}

/**
 * Sorts by a column, or else by urgency. Empty cells stay last.
 * @param {HTMLTableCellElement | undefined} heading
 * @param {string | null} order
 * @returns {void}
 */
function sort(heading, order) {
  for (const each of headings) each.ariaSort = each === heading ? order : null;
  const keyed = rows.map((row) => {
    const cell = row.cells[heading?.cellIndex ?? 0];
    return { row, key: cell.dataset.sort ?? cell.textContent ?? "" };
  });
  const sign = order === "ascending" ? 1 : -1;
  if (heading && order) keyed.sort((a, b) => Number(!a.key) - Number(!b.key) || sign * collator.compare(a.key, b.key));
  const body = document.querySelector("#matrix tbody");
  if (keyed.some(({ row }, index) => body?.children[index] !== row)) body?.append(...keyed.map(({ row }) => row));
  shorten();
}

/**
 * @param {string} name
 * @param {string} value
 * @returns {void}
 */
function choose(name, value) {
  for (const field of fields.filter((each) => each.name === name)) field.value = value;
  apply();
}

/**
 * Shows the open card, at the findings of one check if that is given.
 * @param {string} [rule]
 * @returns {void}
 */
function reveal(rule) {
  const cluster = clusters.find((each) => each.id === openCard);
  if (!cluster) return;
  const finding = all(HTMLElement, "[data-rule]", cluster).find((each) => each.dataset.rule === rule);
  if (finding?.hidden) choose("check", "");
  cluster.classList.remove("beyond");
  cluster.open = true;
  finding?.closest("details")?.setAttribute("open", "");
  cluster.querySelector("summary")?.focus({ preventScroll: true });
  (finding ?? cluster).scrollIntoView();
}

/**
 * @param {HTMLElement} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const [code] = all(HTMLElement, "code", button.parentElement ?? button);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection()?.selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => button.replaceChildren("Copy"), 2000);
}

/**
 * @param {boolean} open
 * @returns {void}
 */
function unfold(open) {
  for (const cluster of clusters) cluster.open = open;
}

document.addEventListener("click", (event) => {
  const control = event.target instanceof Element ? event.target.closest("a, button") : null;
  const card = event.target instanceof Element ? event.target.closest(".cluster > summary")?.parentElement : null;
  if (card instanceof HTMLDetailsElement) {
    // The click has yet to toggle it.
    openCard = card.open ? "" : card.id;
    history.replaceState(null, "", address());
  } else if (control instanceof HTMLAnchorElement && control.closest("#actions, #changes, #matrix, #timeline")) {
    event.preventDefault();
    openCard = control.hash.slice(1);
    history.pushState(null, "", address());
    reveal(control.dataset.rule);
  } else if (control instanceof HTMLButtonElement) {
    const name = control.dataset.filter;
    if (name) choose(name, chosen(name) === control.value ? "" : control.value);
    else if (control.id === "clear") {
      for (const field of fields) field.value = "";
      apply();
    } else if (control.id === "unfold") unfold(clusters.some((cluster) => !cluster.hidden && !cluster.open));
    else if (control.parentElement instanceof HTMLTableCellElement) {
      const { ariaSort } = control.parentElement;
      sort(control.parentElement, ariaSort === "ascending" ? "descending" : ariaSort ? null : "ascending");
      history.replaceState(null, "", address());
    } else copy(control);
  }
});
document.addEventListener("input", apply);
addEventListener("hashchange", followAddress);
document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("beforeprint", () => unfold(true));
// A large page is laid out only once its lists are short.
filter();
document.documentElement.classList.add("scripted");
// The filter bar wraps, and a cluster's name must stick below it.
for (const bar of all(HTMLElement, "#filters")) {
  const measure = () => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
  new ResizeObserver(measure).observe(bar);
  measure();
}
followAddress();
