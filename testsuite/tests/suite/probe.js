// Is appended to a report by its test: clicks the value that is returned, and writes down what the page then shows.
"use strict";

{
  const texts = (root, selector) => [...root.querySelectorAll(selector)].map((found) => found.textContent.trim());
  [...document.querySelectorAll("section:first-child .code span")].at(-1).click();
  const lines = [`functions: ${texts(document, "option")}`, `images: ${document.images.length}`];
  for (const section of document.querySelectorAll("section")) {
    lines.push(`column: ${texts(section, "h2")}`);
    const kinds = { followed: ".code .followed", added: ".code .added", removed: ".code .removed" };
    const shapes = { blocks: "svg text", path: ".bypass text", definition: ".definition text" };
    for (const [kind, selector] of Object.entries({ ...kinds, ...shapes })) {
      if (texts(section, selector).length > 0) lines.push(`  ${kind}: ${texts(section, selector).join(" | ")}`);
    }
  }
  document.body.appendChild(document.createElement("output")).textContent = `${lines.join("\n")}\n`;
}
