// Print each named function in the given files, using the TypeScript compiler, php-parser or
// luaparse. Each line is a JSON array: path, class name, name, line of the name, and last line.
const fs = require("fs");

function findTypeScriptFunctions(path, text, report) {
  const ts = require("typescript");
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
  const getLine = (offset) => file.getLineAndCharacterOfPosition(offset).line + 1;
  const isBinding = (node) =>
    ts.isVariableDeclaration(node) ||
    ts.isPropertyDeclaration(node) ||
    ts.isPropertyAssignment(node);
  (function visit(node) {
    if (ts.isFunctionLike(node) && node.body) {
      const parent = node.parent;
      let name = node.name;
      if (ts.isConstructorDeclaration(node)) {
        name = node.getChildren().find((child) => child.getText() === "constructor");
      } else if (!name && isBinding(parent)) {
        name = parent.name;
      } else if (!name && ts.isBinaryExpression(parent) && parent.operatorToken.getText() === "=") {
        name = parent.left.name ?? parent.left;
      }
      const classNode = [parent, parent.parent].find((outer) => outer && ts.isClassLike(outer));
      if (name) {
        const nameText = name.getText().replace(/["']/g, "");
        report(classNode?.name?.text, nameText, getLine(name.getStart()), getLine(node.end));
      }
    }
    ts.forEachChild(node, visit);
  })(file);
}

// Call `visit` on every node. If it returns a class name, the descendants receive that name.
function walkTree(node, visit, className) {
  if (node && typeof node === "object") {
    const innerClassName = visit(node, className) ?? className;
    for (const [key, child] of Object.entries(node)) {
      if (key !== "loc") walkTree(child, visit, innerClassName);
    }
  }
}

function findPhpFunctions(path, text, report) {
  const parser = new (require("php-parser"))({ ast: { withPositions: true } });
  walkTree(parser.parseCode(text, path), (node, className) => {
    if (["class", "trait", "enum"].includes(node.kind)) return node.name?.name ?? "";
    if (["function", "method"].includes(node.kind) && node.body) {
      const methodClass = node.kind === "method" ? className : null;
      report(methodClass, node.name.name, node.name.loc.start.line, node.body.loc.end.line);
    }
    if (node.kind === "assign" && node.left.kind === "variable") {
      const { kind, body } = node.right;
      if (kind === "closure" || kind === "arrowfunc") {
        report(null, `$${node.left.name}`, node.left.loc.start.line, body.loc.end.line);
      }
    }
  });
}

function findLuaFunctions(path, text, report) {
  const tree = require("luaparse").parse(text, { locations: true, luaVersion: "LuaJIT" });
  const reportIfFunction = (id, value) => {
    const name = id?.name ?? id?.identifier?.name;
    if (name && value?.type === "FunctionDeclaration") {
      report(null, name, id.loc.start.line, value.loc.end.line);
    }
  };
  walkTree(tree, (node) => {
    if (node.type === "FunctionDeclaration") reportIfFunction(node.identifier, node);
    if (node.type === "TableKeyString") reportIfFunction(node.key, node.value);
    if (node.variables && node.init) {
      node.variables.forEach((id, index) => reportIfFunction(id, node.init[index]));
    }
  });
}

for (const path of process.argv.slice(2)) {
  let findFunctions = findTypeScriptFunctions;
  if (path.endsWith(".php")) findFunctions = findPhpFunctions;
  if (path.endsWith(".lua")) findFunctions = findLuaFunctions;
  try {
    const print = (...fields) => console.log(JSON.stringify([path, ...fields]));
    findFunctions(path, fs.readFileSync(path, "utf8"), print);
  } catch (error) {
    console.error(path, error.message);
  }
}
