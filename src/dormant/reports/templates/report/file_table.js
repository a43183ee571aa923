// The table of all files, with sorting, filtering and a button that shows more rows.

const ROW_GROWTH_FACTOR = 4;
const compareText = new Intl.Collator("en", { numeric: true }).compare;

/** Return the date of the latest fix of `file` as YYYY-MM-DD, or "" if it has none. */
const getLastFixDate = (file) => file.bugs[0]?.knownAt ?? "";

/** The ascending comparator of each sort key. Ties stay in the order of descending risk. */
const COMPARATORS = new Map([
  ["risk", (left, right) => right.rank - left.rank],
  ["density", (left, right) => getRiskDensity(left) - getRiskDensity(right)],
  ["path", (left, right) => compareText(left.path, right.path)],
  ["lines", (left, right) => left.lines - right.lines],
  ["bugs", (left, right) => left.bugs.length - right.bugs.length],
  ["fixed", (left, right) => compareText(getLastFixDate(left), getLastFixDate(right))],
]);

/** Create the table row of `file`. */
function createFileRow(file) {
  const createCell = (className, ...children) => createElement("td", { className }, ...children);
  return createElement("tr", {},
    createCell("file", createFileLink(file), createFlagLabel(file), createSpan("reason", file.reasons.join(" · "))),
    createCell("number", formatPercent(file.risk)),
    createCell("number", createRiskBadge(file)),
    createCell("number wide-only", formatNumber(file.lines)),
    createCell("number wide-only", formatNumber(file.bugs.length)),
    createCell("number wide-only", getLastFixDate(file) || "–"),
  );
}

/**
 * Return the files whose path contains every term of `query`, ignoring case. As in .gitignore, a
 * leading slash anchors a term at the root. A term in double quotes can contain spaces.
 */
function filterFiles(query) {
  const terms = (query.toLowerCase().match(/"[^"]*"?|\S+/g) ?? []).map((term) => term.replaceAll('"', ""));
  const matchesTerm = (path, term) => (term.startsWith("/") ? path.startsWith(term) : path.includes(term));
  return files.filter((file) => terms.every((term) => matchesTerm(`/${file.path.toLowerCase()}`, term)));
}

/** Render the rows and the controls for a view. A `sort` that starts with "-" is descending. */
function renderFileTable({ filter, flagged, sort, rows }) {
  const sortKey = sort.replace("-", "");
  const isAscending = sort === sortKey;
  const matchingFiles = filterFiles(filter).filter((file) => file.flagged || !flagged);
  matchingFiles.sort((left, right) => (isAscending ? 1 : -1) * COMPARATORS.get(sortKey)?.(left, right));
  const visibleFiles = matchingFiles.slice(0, Number(rows) || Number(DEFAULT_VIEW.rows));

  if ($("#filter").value !== filter) $("#filter").value = filter;
  $("#flagged").checked = Boolean(flagged);
  $("#files tbody").replaceChildren(...visibleFiles.map(createFileRow));
  $("#match-count").textContent = matchingFiles.length
    ? `Showing ${formatNumber(visibleFiles.length)} of ${formatCount(matchingFiles.length, "file")}`
    : "No file matches.";
  $("#show-more").hidden = matchingFiles.length === visibleFiles.length;
  for (const header of document.querySelectorAll("#files th")) {
    header.ariaSort = header.dataset.sortKey !== sortKey ? null : isAscending ? "ascending" : "descending";
  }
}

subscribeToView(["filter", "flagged", "sort", "rows"], renderFileTable);

// The first click on a header sorts paths in ascending order, and other columns in descending order.
$("#files thead").onclick = (event) => {
  const sortKey = event.target.closest("th")?.dataset.sortKey;
  if (!sortKey) return;
  const [initialSort, reversedSort] = sortKey === "path" ? [sortKey, `-${sortKey}`] : [`-${sortKey}`, sortKey];
  pushView({ sort: getView().sort === initialSort ? reversedSort : initialSort });
};

$("#filter").oninput = $("#flagged").oninput = ({ target }) => {
  const changes = { filter: $("#filter").value, flagged: $("#flagged").checked ? "1" : "", rows: DEFAULT_VIEW.rows };
  // Only the first character of a filter adds a history entry, so one Back clears the whole filter.
  if (target.type === "search" && getView().filter) replaceView(changes);
  else pushView(changes);
};

$("#show-more").onclick = () => replaceView({ rows: String($("#files tbody").children.length * ROW_GROWTH_FACTOR) });
