// The dialog that shows the risk, the riskiest passages and the past bugs of one file.

const MAX_TIMELINE_TICKS = 4;
const MAX_SUGGESTED_FILES = 10;
const dialog = $("dialog");
/** Whether the dialog has received no new click since it was rendered. */
let isJustOpened = false;

/** Create a `<ul>` with one `<li>` for each of `items`. */
const createList = (className, items) =>
  createElement("ul", { className }, items.map((item) => createElement("li", {}, item)));

/** Create the `<dt>` and `<dd>` of one entry in a description list. */
const createDefinition = (label, ...children) => [createElement("dt", {}, label), createElement("dd", {}, ...children)];

/** Return the `id`, `date`, `subject` and `url` of the commit at `index` in the page's data. */
function getCommit(index) {
  const [repositoryIndex, id, date, subject] = pageData.commits[index];
  const urlPrefix = pageData.commitUrlPrefixes[repositoryIndex];
  return { id, date, subject, url: urlPrefix && urlPrefix + id };
}

/** Create the description list entry of the commit at `index`. */
function createCommitDefinition(label, index) {
  const { id, date, subject, url } = getCommit(index);
  const link = createExternalLink(url, createElement("code", {}, id.slice(0, 10)));
  return createDefinition(label, link, createSpan("muted", ` ${date} `), subject);
}

/** Create the children of the list item of one passage of `file`. */
const createPassageItem = (file, passage) => [
  createSpan("risk", passage.risk),
  createElement("div", {},
    createElement("code", {}, passage.name),
    createSpan("location", createExternalLink(file.url && file.url + passage.anchor, passage.lineRange)),
    createSpan("reason", passage.reason)),
];

/**
 * Create the expandable timeline row of `bug`.
 * @param {function(string): number} toPercent Maps a date to its position on the time axis.
 */
function createBugRow(bug, toPercent) {
  const style = `left:${toPercent(bug.introducedAt)}%;right:${100 - toPercent(bug.knownAt)}%`;
  return createElement("details", {},
    createElement("summary", {},
      createSpan("subject", getCommit(bug.fix).subject, createSpan("dates", `${bug.introducedAt} to ${bug.knownAt}`)),
      createSpan("time-axis", createElement("i", { style })),
      createSpan("duration", bug.dormancy)),
    createElement("dl", {},
      createDefinition("Introduced", `${bug.introducedAt}, ${bug.introduction}`),
      createDefinition("Known", `${bug.knownAt}, when its fix had landed and was identifiable as a fix`),
      createCommitDefinition("Fix", bug.fix),
      bug.origins.flatMap((origin) => createCommitDefinition("Origin", origin)),
      createDefinition("Evidence", bug.evidence)));
}

/** Create a timeline that spans whole years, with one bar for the dormancy of each of `bugs`. */
function createTimeline(bugs) {
  const getYear = (date) => Number(date.slice(0, 4));
  const firstYear = Math.min(...bugs.map((bug) => getYear(bug.introducedAt)));
  const yearCount = Math.max(...bugs.map((bug) => getYear(bug.knownAt))) + 1 - firstYear;
  const startTime = Date.UTC(firstYear);
  const duration = Date.UTC(firstYear + yearCount) - startTime;
  const toPercent = (date) => Math.min(100, (100 * (Date.parse(date) - startTime)) / duration);

  const yearsPerTick = Math.ceil(yearCount / MAX_TIMELINE_TICKS);
  const ticks = Array.from({ length: Math.ceil(yearCount / yearsPerTick) }, (_, index) => {
    const style = `left:${(100 * index * yearsPerTick) / yearCount}%`;
    return createElement("span", { style }, String(firstYear + index * yearsPerTick));
  });
  return createElement("div", { className: "timeline", style: `--tick-spacing:${(100 * yearsPerTick) / yearCount}%` },
    createElement("header", {}, createSpan("subject", "Fix"), createSpan("time-axis", ticks), createSpan("duration", "Dormancy")),
    bugs.map((bug) => createBugRow(bug, toPercent)));
}

/** Create the elements of the dialog's body for `file`. */
function createFileDetails(file) {
  const elements = [
    createElement("p", { className: "muted" },
      `${formatRiskDensity(file)} the mean risk per line · ${formatCount(file.lines, "line")} of code · `,
      formatRiskAndRank(file),
      file.url && [" · ", createExternalLink(file.url, "View the source")],
      createFlagLabel(file)),
    createList("reasons", file.reasons),
  ];
  if (file.passages.length) {
    const items = file.passages.map((passage) => createPassageItem(file, passage));
    elements.push(createElement("h3", {}, "Read first"), createList("passages", items));
  }
  if (file.bugs.length) {
    elements.push(createElement("h3", {}, formatCount(file.bugs.length, "past bug")), createTimeline(file.bugs));
  } else {
    elements.push(createElement("h3", {}, "No past bug was traced to this file"));
  }
  return elements;
}

/** Create the dialog's body for a `path` that is not in the report, with links to likely matches. */
function createMissingFileNotice(path) {
  const createNotice = (message, linkedFiles) => [
    createElement("p", {}, message),
    createList("reasons", linkedFiles.map(createFileLink)),
  ];
  const renamedFiles = files.filter((file) => file.formerPaths.includes(path));
  if (renamedFiles.length) return createNotice("This file was renamed. Its current path is:", renamedFiles);

  const name = path.split("/").pop().toLowerCase();
  const sameNameFiles = files.filter((file) => file.name.toLowerCase() === name).slice(0, MAX_SUGGESTED_FILES);
  const suggestion = sameNameFiles.length ? " These files have the same name:" : "";
  return createNotice(`This report has no such file: it was deleted or excluded, or the path is mistyped.${suggestion}`, sameNameFiles);
}

/** Open the dialog for the view's `file`, or close it if the view has none. */
function renderFileDialog({ file: path }) {
  if (!path) return dialog.close();
  const file = files.find((candidate) => candidate.path === path);
  const title = file ? [createRiskBadge(file), createSpan("path", createPathElements(file))] : [createSpan("path", path)];
  $("#file-title").replaceChildren(...title);
  $("#file-body").replaceChildren(createElement("div", {}, file ? createFileDetails(file) : createMissingFileNotice(path)));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  isJustOpened = true;
}

subscribeToView(["file"], renderFileDialog);

// Closing the dialog removes the history entry that opened it, so that Back always has an effect.
dialog.onclose = () => {
  if (dialog.open || !getView().file) return;
  if (history.state?.opensDialog) history.back();
  else replaceView({ file: "" });
};

dialog.addEventListener("click", (event) => {
  isJustOpened &&= event.detail > 1;
  if (isJustOpened) {
    // This is the second click of the double click that opened the dialog, so it is ignored.
    event.preventDefault();
    event.stopPropagation();
  } else if (event.target === dialog || event.target === $("#close")) {
    dialog.close();
  }
}, { capture: true });
