// The interactive treemap: rendering, zooming, and mouse and keyboard navigation.

const rootDirectory = buildDirectoryTree(pageData.name);
let zoomedDirectory = rootDirectory;
/** The entry of `tileNodes` that the last single click hit. */
let clickedTile;

/** Return the directory at `path`, or its nearest ancestor that is in the tree. */
function findDirectory(path, directory = rootDirectory) {
  const subdirectory = directory.children.find((child) => child.children && `${path}/`.startsWith(child.path));
  return subdirectory ? findDirectory(path, subdirectory) : directory;
}

/** Fill the treemap with the children of `directory`. */
const zoomTo = (directory) => pushView({ in: directory === rootDirectory ? "" : directory.path });

/** Show `text` in the status line below the treemap. */
function setTreemapStatus(text) {
  $("#treemap-status").textContent = text;
}

/** Render the directory that the view selects, and keep the keyboard focus in the treemap. */
function renderTreemap() {
  const requestedPath = getView().in;
  const previousDirectory = zoomedDirectory;
  const focusedNode = tileNodes.get(document.activeElement)?.node;
  const hadFocus = focusedNode || $("#breadcrumbs").contains(document.activeElement);

  zoomedDirectory = findDirectory(requestedPath);
  const { clientWidth, clientHeight } = treemapElement;
  const rectangles = [...layOutRectangles(zoomedDirectory.children, clientWidth, clientHeight)];
  treemapElement.replaceChildren(...rectangles.map((rectangle) => createTile(rectangle, zoomedDirectory.path, 0)));

  // The focus stays on the same node or, after zooming out, moves to the directory that was left.
  const shouldFocus = (node) => node === focusedNode || (node.children && previousDirectory.path.startsWith(node.path));
  const tiles = [...treemapElement.children];
  const focusableTile = tiles.find((tile) => shouldFocus(tileNodes.get(tile).node)) ?? tiles[0];
  focusableTile.tabIndex = 0;
  if (hadFocus) focusableTile.focus({ preventScroll: true });

  renderBreadcrumbs();
  const directoryExists = files.some((file) => file.path.startsWith(requestedPath));
  const warning = directoryExists ? "" : `This report has no directory ${requestedPath}. `;
  setTreemapStatus(warning + describeNode(zoomedDirectory));
}

/** Render one button for each directory from the root to the zoomed directory. */
function renderBreadcrumbs() {
  const directories = [];
  for (let directory = zoomedDirectory; directory; directory = directory.parent) directories.unshift(directory);
  const createButton = (directory) =>
    createElement("button", { disabled: directory === zoomedDirectory, onclick: () => zoomTo(directory) }, directory.name);
  $("#breadcrumbs").replaceChildren(...directories.map(createButton));
}

/**
 * Return the top-level tile that is nearest to `tile` in the direction of `arrowKey`, if any.
 * Of several adjacent tiles, the one with the longest shared edge is chosen.
 */
function findAdjacentTile(tile, arrowKey) {
  const [start, end, crossStart, crossEnd] = /Left|Right/.test(arrowKey)
    ? ["left", "right", "top", "bottom"]
    : ["top", "bottom", "left", "right"];
  const isForward = /Right|Down/.test(arrowKey);
  const source = tile.getBoundingClientRect();
  const candidates = [...treemapElement.children].map((element) => {
    const target = element.getBoundingClientRect();
    const gap = isForward ? target[start] - source[end] : source[start] - target[end];
    const overlap = Math.min(source[crossEnd], target[crossEnd]) - Math.max(source[crossStart], target[crossStart]);
    return { element, gap, overlap };
  });
  return candidates
    .filter(({ element, gap, overlap }) => element !== tile && gap > -0.1 && overlap > 0.1)
    .sort((left, right) => Math.round(left.gap - right.gap) || right.overlap - left.overlap)[0]?.element;
}

/** Return the entry of `tileNodes` for the innermost tile that `event` occurred on. */
const getEventTile = (event) => tileNodes.get(event.target.closest(".tile"));

treemapElement.onclick = (event) => {
  // The first click of a double click may already have zoomed. The second click therefore applies
  // to the tile that the first one hit, and only if that tile is a file.
  const isFirstClick = event.detail < 2;
  if (isFirstClick) clickedTile = getEventTile(event);
  const target = isFirstClick ? clickedTile?.clickTarget : !clickedTile?.node.children && clickedTile?.node;
  if (target?.children) zoomTo(target);
  else if (target && !getView().file) pushView({ file: target.path });
};

treemapElement.onmouseover = treemapElement.onkeyup = (event) =>
  setTreemapStatus(describeNode(getEventTile(event)?.node ?? zoomedDirectory));

treemapElement.onmouseleave = () => setTreemapStatus(describeNode(zoomedDirectory));

treemapElement.onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key.startsWith("Arrow")) {
    event.preventDefault();
    const adjacentTile = findAdjacentTile(event.target, event.key);
    if (adjacentTile) {
      event.target.tabIndex = -1;
      adjacentTile.tabIndex = 0;
      adjacentTile.focus();
    }
  } else if (["Escape", "Backspace"].includes(event.key) && zoomedDirectory.parent) {
    event.preventDefault();
    zoomTo(zoomedDirectory.parent);
  }
};

$("#list-files").onclick = () => {
  const pathFilter = `/${zoomedDirectory.path}`;
  pushView({ filter: /\s/.test(pathFilter) ? `"${pathFilter}"` : pathFilter, rows: DEFAULT_VIEW.rows });
  $("#files").scrollIntoView();
};

subscribeToView(["in"], renderTreemap);
new ResizeObserver(renderTreemap).observe(treemapElement);
