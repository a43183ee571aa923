// DOM helpers that the scripts of all pages share.

/** The JSON document that the template embeds in the page. */
const pageData = JSON.parse(document.getElementById("data").textContent);

/** Return the first element that matches the CSS `selector`. */
const $ = (selector) => document.querySelector(selector);

/**
 * Create an element. All dynamic content is created here, so a string is never parsed as HTML.
 * @param {string} tag
 * @param {object} properties DOM properties to assign, such as `className`.
 * @param {...*} children Nodes, strings, or flat arrays of them. Falsy children are skipped.
 */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Create a `<span>` with the given class and children. */
const createSpan = (className, ...children) => createElement("span", { className }, ...children);
