// Stores each rater's answers in localStorage. Pages of earlier releases use the same keys and
// fields, so neither may be renamed.

/**
 * @typedef {object} Answer
 * @property {"yes" | "no" | "unsure"} [verdict]
 * @property {string[]} [wrong] The paths of the fix's files that did not contain the bug.
 * @property {string} [truth] The id of the true origin, as the rater typed it.
 * @property {string} [note]
 */

const KEY_PREFIX = `dormant ${pageData.id} `;
const unsavedValues = new Map(); // Holds the values that the browser refused to store.

/** Return the value that is stored under `key`, or null if there is none or storage is unavailable. */
function readValue(key) {
  if (unsavedValues.has(key)) return unsavedValues.get(key);
  try {
    return JSON.parse(localStorage.getItem(KEY_PREFIX + key));
  } catch {
    return null;
  }
}

/** Store `value` under `key`. If the browser refuses, retain it in memory and show a warning. */
function writeValue(key, value) {
  try {
    localStorage.setItem(KEY_PREFIX + key, JSON.stringify(value));
    unsavedValues.delete(key);
  } catch {
    unsavedValues.set(key, value);
    $("#unsaved").hidden = false;
  }
}

/** Return this audit's keys without `KEY_PREFIX`, including those of unsaved values. */
function listKeys() {
  try {
    const storedKeys = Object.keys(localStorage).filter((key) => key.startsWith(KEY_PREFIX));
    return [...new Set([...storedKeys.map((key) => key.slice(KEY_PREFIX.length)), ...unsavedValues.keys()])];
  } catch {
    return [...unsavedValues.keys()];
  }
}

/**
 * Return the key of the answer of `rater` to `item`.
 * Each item has a separate key, so that two tabs cannot overwrite each other's answers.
 */
const getAnswerKey = (rater, item) =>
  JSON.stringify([rater, item.fix.commit, item.origin && [item.origin.commit, item.files[0]]]);

/** Return the key of the index of the item that `rater` viewed last. */
const getPositionKey = (rater) => `place of ${rater}`;

/** Return the keys of all answers of `rater`, including those to other samples of the repository. */
const listAnswerKeys = (rater) =>
  listKeys().filter((key) => key.startsWith(`[${JSON.stringify(rater)},`) && readValue(key));

/** Transfer every answer of `oldRater` to `newRater`. */
function moveAnswers(oldRater, newRater) {
  for (const key of listAnswerKeys(oldRater)) {
    const [, ...itemFields] = JSON.parse(key);
    writeValue(JSON.stringify([newRater, ...itemFields]), readValue(key));
    writeValue(key, null);
  }
}
