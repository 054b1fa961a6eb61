// A page of text, JSON or hex (state/views/text.py), or a note that there is nothing to show.

function fillText(box, frame) {
  if (frame.kind === "note") return box.replaceChildren(element("p", "h5-note", frame.text));
  const page = element("pre", `h5-text h5-text-${frame.form}`);
  for (const [kind, text] of frame.spans) {
    page.append(kind ? element("span", `h5-json-${kind}`, text) : text);
  }
  // Painting the same again would take away the user's selection.
  if (!page.isEqualNode(box.firstChild)) box.replaceChildren(page);
}
