// What the tree, the details and the summary have in common: icons, marks and links to nodes.

const ICONS = {
  closed: "M6 4l4 4-4 4",
  open: "M4 6l4 4 4-4",
  group: "M2 3.5h4.2l1.5 1.8H14v7.2H2z",
  dataset: "M2.5 3.5h11v9h-11zM2.5 6.5h11M6.5 3.5v9",
  datatype: "M4 4h8M8 4v8.5",
  broken: "M8 2.5l6 10.5H2zM8 6.5v3M8 11v.5",
  link: "M5 11l6-6M6.5 4.5h5v5",
  loop: "M12.5 8a4.5 4.5 0 1 1-1.4-3.3M11.5 2v3h-3",
};

/** With a `label`, it is a mark that says something. Without, it is decoration. */
function icon(name, label = "") {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  const holder = element("span", `h5-icon h5-icon-${name}`);
  if (label) holder.title = label;
  holder.append(svg);
  return holder;
}

function marks(node) {
  return ["link", "loop"].filter((name) => node[name]).map((name) => icon(name, node[name]));
}

function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) target.removeAttribute(name);
    else target.setAttribute(name, value);
  }
  return target;
}

/** A button that looks like text. */
function plainButton(text, action, label = null) {
  const button = element("button", "h5-plain", text);
  button.addEventListener("click", action);
  return setAttributes(button, { type: "button", "aria-label": label });
}

/** Makes `target` lead to a node. It has no href, since the node is not on the web. */
function asLink(target, address, link) {
  const go = () => link.tell({ type: "choose", address });
  target.addEventListener("click", go);
  target.addEventListener("keydown", (event) => event.key === "Enter" && go());
  return setAttributes(target, { role: "link", tabindex: 0 });
}
