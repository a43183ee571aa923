// The directory tree of the files, and the geometry of its treemap.

/**
 * Return the root directory of all files. Each directory has `name`, `path`, `parent`, `lines`,
 * `fileCount`, `expectedBugs`, `riskiestFile`, and its `children` sorted by descending size.
 */
function buildDirectoryTree(rootName) {
  const createDirectory = (name, parent) => ({
    name,
    parent,
    path: parent ? `${parent.path}${name}/` : "",
    subdirectories: new Map(),
    files: [],
  });
  const root = createDirectory(rootName, null);
  for (const file of files) {
    let directory = root;
    for (const name of file.path.split("/").slice(0, -1)) {
      if (!directory.subdirectories.has(name)) directory.subdirectories.set(name, createDirectory(name, directory));
      directory = directory.subdirectories.get(name);
    }
    directory.files.push(file);
    file.parent = directory;
  }
  return aggregateDirectory(root);
}

/**
 * Compute the totals of `directory` recursively, and return it. A directory whose only child is
 * another directory is merged into that child, so that src/main/java is a single zoom level.
 */
function aggregateDirectory(directory) {
  const children = [...[...directory.subdirectories.values()].map(aggregateDirectory), ...directory.files];
  if (children.length === 1 && children[0].children) {
    const [onlyChild] = children;
    return Object.assign(onlyChild, { name: `${directory.name}/${onlyChild.name}`, parent: directory.parent });
  }
  directory.children = children.sort((left, right) => right.lines - left.lines);
  directory.lines = sumProperty(children, "lines");
  directory.fileCount = children.reduce((total, child) => total + (child.fileCount ?? 1), 0);
  directory.expectedBugs = sumProperty(children, "expectedBugs");
  directory.riskiestFile = children
    .map((child) => child.riskiestFile ?? child)
    .sort((left, right) => left.rank - right.rank)[0];
  return directory;
}

/**
 * Yield a rectangle `{node, x, y, width, height}` for each of `nodes`, with an area proportional
 * to its lines. `nodes` must be sorted by descending size.
 *
 * This is the squarified layout of Bruls, Huizing and van Wijk: a strip along the shorter side of
 * the remaining space takes nodes for as long as its worst aspect ratio does not increase.
 */
function* layOutRectangles(nodes, width, height) {
  const getWeight = (node) => node.lines || 1;
  const areaPerLine = (width * height) / nodes.reduce((total, node) => total + getWeight(node), 0);
  const areas = nodes.map((node) => getWeight(node) * areaPerLine);
  let x = 0;
  let y = 0;
  let firstIndex = 0;
  while (firstIndex < nodes.length) {
    const isVertical = width - x >= height - y;
    const stripLength = isVertical ? height - y : width - x;
    const getWorstAspectRatio = (lastIndex, stripArea) =>
      Math.max(
        (areas[firstIndex] * stripLength ** 2) / stripArea ** 2,
        stripArea ** 2 / (areas[lastIndex] * stripLength ** 2),
      );

    let lastIndex = firstIndex;
    let stripArea = areas[firstIndex];
    while (
      lastIndex + 1 < nodes.length &&
      getWorstAspectRatio(lastIndex + 1, stripArea + areas[lastIndex + 1]) <= getWorstAspectRatio(lastIndex, stripArea)
    ) {
      lastIndex += 1;
      stripArea += areas[lastIndex];
    }

    const thickness = stripArea / stripLength;
    let offset = 0;
    for (let index = firstIndex; index <= lastIndex; index++) {
      const node = nodes[index];
      const length = areas[index] / thickness;
      yield isVertical
        ? { node, x, y: y + offset, width: thickness, height: length }
        : { node, x: x + offset, y, width: length, height: thickness };
      offset += length;
    }
    if (isVertical) x += thickness;
    else y += thickness;
    firstIndex = lastIndex + 1;
  }
}
