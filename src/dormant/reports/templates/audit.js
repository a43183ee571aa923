// Displays the items of an audit sample, records a rater's answers, and exports them as CSV.
//
// A verdict never changes the displayed item. A detail or a repeated click that follows a verdict
// therefore always applies to the item that the rater has seen.
const items = pageData.items;
const VERDICTS = ["yes", "no", "unsure"];
const LINE_CLASSES = { "+": "added", "-": "removed", "@": "hunk" };
// Maps a key to the id of the control that it activates.
const SHORTCUTS = {
  y: "yes",
  n: "no",
  u: "unsure",
  k: "back",
  arrowleft: "back",
  j: "next",
  arrowright: "next",
  g: "first-unjudged",
  s: "save",
  c: "note",
  o: "true-origin",
};
let itemIndex = 0;
let rater = "";

/** Return the current rater's `Answer` to `item`. It is empty if there is none. */
const getAnswer = (item) => readValue(getAnswerKey(rater, item)) ?? {};

/** Merge `fields` into the stored answer to the displayed item. */
function updateAnswer(fields) {
  const item = items[itemIndex];
  writeValue(getAnswerKey(rater, item), { ...getAnswer(item), ...fields });
  renderStatus();
}

/**
 * Validate the true origin that the rater entered for `item`, and expand it to a full commit id.
 * @returns {{commitId?: string, error?: string}} `commitId` if it is valid, `error` if it is
 *   invalid, and neither if it is empty.
 */
function resolveTrueOrigin(item) {
  const { truth: enteredId, verdict } = getAnswer(item);
  const prefix = enteredId?.trim().toLowerCase();
  if (!prefix || !item.origin) return {};
  if (!/^[0-9a-f]{7,64}$/.test(prefix)) return { error: "is not a commit id of 7 or more hexadecimal digits" };
  const [commitId, ...otherIds] = pageData.commit_ids.filter((id) => id.startsWith(prefix));
  if (!commitId) return { error: "is not a commit of this repository" };
  if (otherIds.length) return { error: "matches several commits, and needs more digits" };
  if (commitId === item.origin.commit) return { error: "is the origin in question" };
  if (pageData.commit_ids.indexOf(commitId) >= pageData.commit_ids.indexOf(item.fix.commit)) {
    return { error: "did not land before the fix" };
  }
  return verdict === "no" ? { commitId } : { error: "requires the verdict No" };
}

/**
 * Replace the control characters in `text` with visible escape sequences.
 * A character that reverses the text direction could otherwise disguise the content of a diff.
 */
const escapeControlCharacters = (text) =>
  text.replace(
    /[\0-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
  );

/** Return the heading and message elements of `commit`. */
const renderCommitHeader = (title, commit) => [
  createElement("h2", {}, `${title} ${commit.commit.slice(0, 10)}, ${commit.date}`),
  createElement("pre", { className: "card message" }, escapeControlCharacters(commit.message)),
];

/**
 * Return, for each file of `commit`, an array with its heading and diff elements.
 * `getLabel(path, isBlamed)` returns the element that is appended to the heading, if any.
 */
function renderFiles(commit, getLabel) {
  return commit.diffs.map(([path, patch], fileIndex) => {
    const blamedIndexes = new Set(commit.blamed_indexes[fileIndex]);
    const lines = patch.split("\n").map((line, lineIndex) => {
      const element = createSpan(LINE_CLASSES[line[0]] ?? "", escapeControlCharacters(line) || " ");
      element.classList.toggle("blamed", blamedIndexes.has(lineIndex));
      return element;
    });
    const heading = createElement("h3", {}, escapeControlCharacters(path), getLabel(path, blamedIndexes.size > 0));
    return patch ? [heading, createElement("pre", { className: "card" }, lines)] : [heading];
  });
}

/** Return the checkbox that rejects the label of `path`, or null if `item` does not label it. */
function renderWrongFileCheckbox(item, path) {
  const fileNumber = item.files.indexOf(path) + 1;
  if (!fileNumber) return null;
  const getWrongPaths = () => getAnswer(item).wrong ?? [];
  const checkbox = createElement("input", { type: "checkbox", id: `file${fileNumber}`, checked: getWrongPaths().includes(path) });
  checkbox.onchange = () => {
    const otherPaths = getWrongPaths().filter((otherPath) => otherPath !== path);
    updateAnswer({ wrong: checkbox.checked ? [...otherPaths, path] : otherPaths });
  };
  const shortcut = fileNumber <= 9 && createElement("kbd", {}, `${fileNumber}`);
  return createElement("label", {}, checkbox, " This file did not contain the bug ", shortcut);
}

/** Return the elements of an item that asks whether a commit is a fix. */
function renderFixItem(item) {
  const files = renderFiles(item.fix, (path) => renderWrongFileCheckbox(item, path));
  return [...renderCommitHeader("Fix", item.fix), ...files.flat()];
}

/**
 * Return the elements of an item that asks whether a commit introduced a bug.
 * The origin directly follows the labelled file, so that a rater can compare the two.
 */
function renderOriginItem(item) {
  const [labelledFile, ...otherFiles] = renderFiles(
    item.fix,
    (path) => item.files.includes(path) && createElement("label", {}, "the labelled file"),
  );
  const originFiles = renderFiles(
    item.origin,
    (_, isBlamed) => isBlamed && createElement("label", {}, "the blamed lines come first, and are marked with a bar"),
  );
  return [
    ...renderCommitHeader("Fix", item.fix),
    ...labelledFile,
    ...renderCommitHeader("Origin", item.origin),
    ...originFiles.flat(),
    ...(otherFiles.length ? [createElement("h2", {}, "Other files of the fix"), ...otherFiles.flat()] : []),
  ];
}

/** Show `text` in the element that matches `selector`, or hide the element if `text` is empty. */
function showMessage(selector, text) {
  $(selector).textContent = text;
  $(selector).hidden = !text;
}

/** Update the progress count, the state of the buttons and the validation errors. */
function renderStatus() {
  const { verdict } = getAnswer(items[itemIndex]);
  const judgedCount = items.filter((item) => getAnswer(item).verdict).length;
  $("#progress").textContent = `${judgedCount} of ${items.length} judged`;
  for (const name of VERDICTS) $(`#${name}`).setAttribute("aria-pressed", verdict === name);
  $("#next").classList.toggle("suggested", Boolean(verdict) && itemIndex < items.length - 1);
  const errors = items.map((item) => resolveTrueOrigin(item).error);
  $("#true-origin").setAttribute("aria-invalid", Boolean(errors[itemIndex]));
  const messages = errors.map(
    (error, index) => error && `The true origin of item ${index + 1} ${error}, so it is omitted from the CSV file.`,
  );
  showMessage("#errors", messages.filter(Boolean).join(" "));
}

/** Display the item at `itemIndex` with the current rater's answer. */
function renderItem() {
  const item = items[itemIndex];
  const answer = getAnswer(item);
  const question = item.origin ? "Did the origin introduce the bug that the fix removes?" : "Does this commit fix a bug?";
  $("#question").textContent = `${itemIndex + 1}. ${question}`;
  $("#note").value = answer.note ?? "";
  $("#true-origin").value = answer.truth ?? "";
  $("#item").replaceChildren(...(item.origin ? renderOriginItem(item) : renderFixItem(item)));
  renderStatus();
}

/** Display the item at `index`, which is clamped to the valid range, and store the position. */
function goToItem(index) {
  itemIndex = Math.max(0, Math.min(index, items.length - 1));
  writeValue(getPositionKey(rater), itemIndex);
  renderItem();
  scrollTo(0, 0);
}

/** Download the current rater's answers as a CSV file with one row for each item. */
function saveVerdicts() {
  // A leading apostrophe stops a spreadsheet from evaluating the cell as a formula.
  const formatCell = (value) => `"${String(value ?? "").replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
  const rows = items.map((item, index) => {
    const { verdict, wrong: wrongPaths, note } = getAnswer(item);
    const answerCells = [verdict, wrongPaths?.join("\n"), resolveTrueOrigin(item).commitId, note, rater];
    const itemCells = [item.fix.commit, item.files.join("\n"), item.origin?.commit];
    return [index + 1, ...answerCells, ...itemCells, pageData.population, pageData.version];
  });
  const text = [pageData.columns, ...rows].map((row) => `${row.map(formatCell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  createElement("a", { href, download: `${pageData.of}-${rater || "verdicts"}.csv` }).click();
}

/** Make `name` the current rater, and store the displayed item as that rater's position. */
function setRater(name) {
  rater = $("#rater").value = name;
  writeValue("rater", name);
  writeValue(getPositionKey(name), itemIndex);
}

/** Make `name` the current rater, and display the item that this rater viewed last. */
function switchRater(name) {
  itemIndex = readValue(getPositionKey(name)) ?? 0;
  setRater(name);
  goToItem(itemIndex);
}

/** Switch to the rater `name` if that name has answers, and otherwise rename the current rater. */
function changeRaterName(name) {
  const previousName = rater;
  if (name !== previousName && listAnswerKeys(name).length) {
    switchRater(name);
    reportSwitch(previousName);
    return;
  }
  if (name !== previousName) {
    moveAnswers(previousName, name);
    writeValue("rename", { previousName, name, time: Date.now() });
  }
  setRater(name);
}

/** Switch to a new rater, whose name is the first "Rater N" that has no answers. */
function addRater() {
  const previousName = rater;
  let raterNumber = 2;
  const getName = () => `Rater ${raterNumber}`;
  while (listAnswerKeys(getName()).length) raterNumber += 1;
  writeValue(getPositionKey(getName()), 0);
  switchRater(getName());
  reportSwitch(previousName);
  $("#rater").select();
}

/** Tell the user how to return to the answers of `previousName`, if there are any. */
function reportSwitch(previousName) {
  const action = previousName ? `Enter the name "${previousName}"` : "Clear the name";
  const hasAnswers = listAnswerKeys(previousName).length > 0;
  showMessage("#rater-status", hasAnswers ? `${action} to return to the previous rater's verdicts.` : "");
}

/** Activate the control whose shortcut was pressed, unless a text field has the focus. */
function handleKeyDown(event) {
  const key = event.key.toLowerCase();
  if (document.body.inert || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.type === "text") {
    if (key === "enter" || key === "escape") event.target.blur();
    return;
  }
  const target = document.getElementById(SHORTCUTS[key] ?? `file${key}`);
  if (!target || (event.repeat && !["back", "next"].includes(target.id))) return;
  event.preventDefault();
  target.type === "text" ? target.focus() : target.click();
}

/** Apply a rename from another tab, which has moved this tab's answers too. */
function handleStorageChange(event) {
  if (event.key !== `${KEY_PREFIX}rename`) return;
  const { previousName, name } = JSON.parse(event.newValue) ?? {};
  if (previousName === rater) rater = $("#rater").value = name;
}

for (const verdict of VERDICTS) {
  // After a double click on Next, the layout can shift a verdict button under the pointer.
  $(`#${verdict}`).onclick = (event) => event.detail <= 1 && updateAnswer({ verdict });
}
$("#back").onclick = () => goToItem(itemIndex - 1);
$("#next").onclick = () => goToItem(itemIndex + 1);
$("#first-unjudged").onclick = () => goToItem(items.findIndex((item) => !getAnswer(item).verdict));
$("#save").onclick = saveVerdicts;
$("#new-rater").onclick = addRater;
$("#note").oninput = (event) => updateAnswer({ note: event.target.value });
$("#true-origin").oninput = (event) => updateAnswer({ truth: event.target.value });
$("#rater").onchange = (event) => changeRaterName(event.target.value.trim());
addEventListener("keydown", handleKeyDown);
addEventListener("storage", handleStorageChange);
addEventListener("beforeunload", (event) => unsavedValues.size && event.preventDefault());

// Delay the first access to localStorage. While a file is loading, Chromium sometimes returns an
// empty store and later discards it.
document.body.inert = true;
requestAnimationFrame(() =>
  setTimeout(() => {
    switchRater(readValue("rater") ?? "");
    document.body.inert = false;
  }, 100),
);
