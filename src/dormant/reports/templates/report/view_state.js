// The view state: the zoomed directory (`in`), the table's options and the open file.
// It is stored only in the URL fragment, so it survives a reload, can be shared as a link, and
// follows the browser's Back button.

const DEFAULT_VIEW = { in: "", filter: "", flagged: "", sort: "-risk", rows: "15", file: "" };
const viewListeners = [];

/** Return the parameters of a URL fragment. A "+" stays a plus sign, as in "c++.py". */
const parseFragment = (fragment) =>
  Object.fromEntries(new URLSearchParams(fragment.slice(1).replaceAll("+", "%2B")));

/** Return the current view, with the default for each parameter that the URL omits. */
const getView = () => ({ ...DEFAULT_VIEW, ...parseFragment(location.hash) });

/**
 * Return the `<section>` that the URL names, if any. Its id comes first and has no value, as in
 * "#trend&in=shop/", so that "#trend" is also an ordinary anchor.
 */
function getLinkedSection() {
  const anchor = location.hash.split("&")[0];
  return [...document.querySelectorAll("section")].find(({ id }) => `#${id}` === anchor);
}

/** Call `render` with the view on the first rendering, and whenever one of the `keys` changes. */
function subscribeToView(keys, render) {
  let previousState;
  viewListeners.push((view) => {
    const state = JSON.stringify(keys.map((key) => view[key]));
    if (state !== previousState) render(view);
    previousState = state;
  });
}

/** Update the page to match the URL. */
const renderView = () => viewListeners.forEach((listener) => listener(getView()));

/**
 * Return the URL fragment of the current view with `changes` applied.
 * By default, the linked section is kept only if `changes` opens or closes a file, because after a
 * change to the treemap or the table a shared link should scroll to those.
 */
function buildFragment(changes, sectionId) {
  const changesOnlyFile = Object.keys(changes).every((key) => key === "file");
  sectionId ??= changesOnlyFile && getLinkedSection()?.id;
  const view = { ...getView(), ...changes };
  const parameters = Object.keys(DEFAULT_VIEW)
    .filter((key) => view[key] !== DEFAULT_VIEW[key])
    .map((key) => `${key}=${encodeURIComponent(view[key]).replaceAll("%2F", "/")}`);
  return "#" + [sectionId, ...parameters].filter(Boolean).join("&");
}

/** Apply `changes` to the view as a new history entry, which the Back button undoes. */
function pushView(changes) {
  history.pushState({ opensDialog: "file" in changes }, "", buildFragment(changes));
  renderView();
}

/** Apply `changes` to the view without adding a history entry. */
function replaceView(changes) {
  history.replaceState(history.state, "", buildFragment(changes));
  renderView();
}

/** Scroll to `section`, focus it, and record it in the URL. */
function navigateToSection(section) {
  if (section !== getLinkedSection()) history.pushState(null, "", buildFragment({}, section.id));
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

/** Scroll to what a shared link refers to. After a reload, the browser restores the position. */
function scrollToLinkedContent() {
  if (performance.getEntriesByType("navigation")[0]?.type !== "navigate") return;
  const view = getView();
  const target = getLinkedSection() ?? (view.filter || view.flagged ? $("#files") : view.in && $("#map"));
  if (target) target.scrollIntoView();
}

window.onpopstate = renderView;

// Links within the page are intercepted, so that they keep the other parameters of the view.
document.addEventListener("click", (event) => {
  const fragment = event.target.closest("a[href^='#']")?.hash;
  if (!fragment || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { file } = parseFragment(fragment);
  if (!file) navigateToSection($(fragment));
  else if (getView().file) replaceView({ file });
  else pushView({ file });
});
