// The elements of the treemap: one tile for each file or directory, labelled if the label fits.

// All sizes are in CSS pixels. The line height and the padding match `.tile > .name` in report.css.
const LABEL_LINE_HEIGHT = 14;
const LABEL_HORIZONTAL_PADDING = 2 * 5 + 1; // The extra pixel absorbs rounding.
const LABEL_VERTICAL_PADDING = 2 * 3;
const MIN_LABELLED_TILE_WIDTH = 36;
const MIN_HEADER_TILE_WIDTH = 56;
const MIN_WORD_BREAK_TILE_WIDTH = 84;
const MIN_SUBDIVIDED_TILE_SIZE = 8;

const treemapElement = $("#treemap");
/** For each tile element, its `node` and the `clickTarget` node that a click on it opens. */
const tileNodes = new WeakMap();
const characterWidths = new Map();
const textContext = createElement("canvas").getContext("2d");
textContext.font = `600 11.5px ${getComputedStyle(treemapElement).fontFamily}`;

/** Return the width of `character` in the font of the labels. */
function measureCharacter(character) {
  if (!characterWidths.has(character)) characterWidths.set(character, textContext.measureText(character).width);
  return characterWidths.get(character);
}

/**
 * Split `text` into lines that fit a tile of `tileWidth`, preferably after punctuation or between
 * camel-case words. Return null if the tile is too narrow, because a label is never truncated.
 */
function wrapLabel(text, tileWidth) {
  if (tileWidth < MIN_LABELLED_TILE_WIDTH) return null;
  const maxWidth = tileWidth - LABEL_HORIZONTAL_PADDING;
  const lines = [""];
  let lineWidth = 0;
  for (const word of text.split(/(?<=[/._-])(?!\/)|(?<=[a-z])(?=[A-Z])/)) {
    const wordWidth = [...word].reduce((total, character) => total + measureCharacter(character), 0);
    const mustBreakWord = wordWidth > maxWidth;
    if (mustBreakWord && tileWidth < MIN_WORD_BREAK_TILE_WIDTH) return null;
    for (const segment of mustBreakWord ? [...word] : [word]) {
      const segmentWidth = mustBreakWord ? measureCharacter(segment) : wordWidth;
      if (lineWidth + segmentWidth > maxWidth) {
        lines.push("");
        lineWidth = 0;
      }
      lines[lines.length - 1] += segment;
      lineWidth += segmentWidth;
    }
  }
  return lines;
}

/** Return the description of a file or directory, for the status line and for screen readers. */
function describeNode(node) {
  const sizeAndDensity = `${formatCount(node.lines, "line")}, ${formatRiskDensity(node)} the mean risk per line`;
  if (!node.children) return `${node.path}: ${formatRiskAndRank(node)}, ${sizeAndDensity}`;
  const summary = `${node.path || node.name}: ${formatCount(node.fileCount, "file")}, ${sizeAndDensity}`;
  return `${summary}. Its riskiest file has ${formatRiskAndRank(node.riskiestFile)}`;
}

/**
 * Create the tile of a rectangle from `layOutRectangles`, with nested tiles where there is room.
 * @param {string} pathPrefix The path of the nearest directory with a header, which the label omits.
 * @param {number} depth The nesting level. Only the tiles at depth 0 can be focused.
 */
function createTile({ node, x, y, width, height }, pathPrefix, depth) {
  const isTopLevel = depth === 0;
  const labelLines = wrapLabel(node.path.slice(pathPrefix.length), width);
  const labelHeight = labelLines ? labelLines.length * LABEL_LINE_HEIGHT + LABEL_VERTICAL_PADDING : Infinity;
  // A header takes area from the files, so a deeply nested directory needs more height to get one.
  const minHeaderTileHeight = labelHeight * (depth < 2 ? 2.4 : 4);
  const hasHeader = node.children && width >= MIN_HEADER_TILE_WIDTH && height >= minHeaderTileHeight;
  const hasLabel = hasHeader || labelHeight <= height;
  const isSubdivided = hasHeader || (node.children && !hasLabel && Math.min(width, height) >= MIN_SUBDIVIDED_TILE_SIZE);

  const element = createElement(isTopLevel ? "button" : "span", {
    className: `tile ${hasHeader ? "has-header" : isSubdivided ? "" : getRiskClass(node)}`,
    style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px`,
    ...(isTopLevel && { tabIndex: -1, ariaLabel: describeNode(node) }),
  });
  if (hasLabel) element.append(createSpan("name", labelLines.join("\n")));
  if (isSubdivided) {
    const [margin, topMargin] = hasHeader ? [3, labelHeight] : [1, 1];
    const childPrefix = hasHeader ? node.path : pathPrefix;
    for (const rectangle of layOutRectangles(node.children, width - 2 * margin, height - topMargin - margin)) {
      const shiftedRectangle = { ...rectangle, x: rectangle.x + margin, y: rectangle.y + topMargin };
      element.append(createTile(shiftedRectangle, childPrefix, depth + 1));
    }
  }
  // The user cannot identify a nested file without a label, so a click zooms to its directory.
  const clickTarget = hasLabel || isTopLevel || node.children ? node : node.parent;
  tileNodes.set(element, { node, clickTarget });
  return element;
}
