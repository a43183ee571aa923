// The ranked files, and the formatting helpers that the treemap, the table and the dialog share.
// A "node" is either a file or a directory. Both have `expectedBugs` and `lines`.

/** The files of the report, sorted by descending risk. */
const files = pageData.files;
files.forEach((file, index) => {
  const nameStart = file.path.lastIndexOf("/") + 1;
  file.rank = index + 1;
  file.directory = file.path.slice(0, nameStart);
  file.name = file.path.slice(nameStart);
});

/** Return the sum of the property `key` over `items`. */
const sumProperty = (items, key) => items.reduce((total, item) => total + item[key], 0);

const meanBugsPerLine = sumProperty(files, "expectedBugs") / sumProperty(files, "lines");

/** Return the expected bugs per line of `node`, as a multiple of the mean over all files. */
const getRiskDensity = (node) => node.expectedBugs / node.lines / meanBugsPerLine || 0;

/** Return the CSS class that colours `node` by its risk density. */
function getRiskClass(node) {
  const density = getRiskDensity(node);
  const level = pageData.riskLevelThresholds.filter((threshold) => density >= threshold).length;
  return `risk-level-${level}`;
}

const formatNumber = new Intl.NumberFormat("en").format;

/** Format a fraction as a whole percentage. */
const formatPercent = (fraction) => `${Math.round(fraction * 100)}%`;

/** Format `count` with the singular or plural of `noun`, as in "1,200 lines". */
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Format the risk density of `node`, as in "2.5×" or "12×". */
function formatRiskDensity(node) {
  const density = getRiskDensity(node);
  return `${density.toFixed(density < 9.95 ? 1 : 0)}×`;
}

/** Format the risk and the rank of `file`, as in "risk 40%, rank 3 of 120". */
const formatRiskAndRank = (file) =>
  `risk ${formatPercent(file.risk)}, rank ${formatNumber(file.rank)} of ${formatNumber(files.length)}`;

/** Create a coloured badge that shows the risk density of `file`. */
const createRiskBadge = (file) => createSpan(`risk ${getRiskClass(file)}`, formatRiskDensity(file));

/** Create the label "flagged", or return false if `file` is not flagged. */
const createFlagLabel = (file) => file.flagged && createSpan("flag", "flagged");

/** Create the two elements of a path: the muted directory and the bold file name. */
const createPathElements = (file) => [createSpan("muted", file.directory), createElement("b", {}, file.name)];

/** Create a link that opens the dialog of `file`. */
function createFileLink(file) {
  const href = `#file=${encodeURIComponent(file.path)}`;
  return createElement("a", { className: "path", href }, createPathElements(file));
}

/** Create a link that opens in a new tab, or plain text if there is no `href`. */
const createExternalLink = (href, ...children) =>
  href ? createElement("a", { href, target: "_blank" }, ...children) : createSpan("", ...children);
