// The selected node's storage and attributes. Python (state/details.py) says what they are.

function render({ model, el }) {
  const box = element("section", "h5-details");
  setAttributes(box, { "aria-label": "Details", tabindex: 0 });
  el.classList.add("h5-details-pane");
  el.append(box);
  let place = {};
  const link = connect(model, el, paint);
  const pull = (change) => link.pull((place = { ...place, ...change }));

  function foldButton({ name, fold, open }) {
    const others = place.unfolded.filter((key) => key !== fold);
    const toggle = () => pull({ unfolded: open ? others : [...others, fold] });
    const button = plainButton(open ? "less" : "more", toggle, `Show all of ${name}`);
    return setAttributes(button, { "aria-expanded": open, "data-key": fold });
  }

  function list(entries, className) {
    const made = element("dl", className);
    for (const entry of entries) {
      const row = element("div", entry.open ? "h5-unfolded" : "");
      const name = setAttributes(element("dt", "", entry.name), { title: entry.hint || null });
      const value = element("dd", entry.failed ? "h5-failed" : "");
      for (const { text, address } of entry.spans) {
        value.append(address ? asLink(element("a", "", text), address, link) : text);
      }
      if (entry.fold !== undefined) (entry.open ? name : value).append(" ", foldButton(entry));
      row.append(name, value);
      made.append(row);
    }
    return made;
  }

  function paint(frame) {
    const isNew = frame.address !== place.address;
    if (isNew) place = { address: frame.address, pages: 1, unfolded: [] };
    const hadFocus = box.contains(document.activeElement);
    const focused = document.activeElement?.dataset.key;
    const parts = [element("div", "h5-details-title", frame.title), list(frame.facts, "")];
    if (frame.attributes.length) {
      parts.push(element("div", "h5-details-title", "Attributes"));
      parts.push(list(frame.attributes, "h5-attributes"));
    }
    if (frame.more)
      parts.push(plainButton("More attributes", () => pull({ pages: place.pages + 1 })));
    box.replaceChildren(...parts);
    if (isNew) box.scrollTop = 0;
    if (hadFocus) {
      const again = [...box.querySelectorAll("[data-key]")].find((b) => b.dataset.key === focused);
      (again ?? box).focus({ preventScroll: true });
    }
  }

  return () => link.close();
}

export default { render };
