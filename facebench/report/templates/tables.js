function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A user's name for something: it may run right to left, and a chain breaks between its parts.
function named(text) {
  const parts = text.split(/(?<=\w)(?=\+\w)/).flatMap((part) => [element("wbr", ""), part]);
  return element("bdi", "", ...parts.slice(1));
}

for (const name of document.querySelectorAll("bdi")) name.replaceWith(named(name.textContent));

// A click on a heading sorts up, the next sorts down, and the third restores the order.
const collator = new Intl.Collator(undefined, { numeric: true });
const LEADING_NUMBER = /^[-+]?\d+(\.\d+)?(e[-+]?\d+)?(?=$|[\s,])/;

function keyOf(cell) {
  const text = (cell.dataset.value ?? cell.textContent).trim();
  return { text, number: Number(LEADING_NUMBER.exec(text)?.[0]) };
}

function compare(a, b, direction) {
  // Either way, numbers go before words, and empty cells last.
  return (
    !a.text - !b.text ||
    isNaN(a.number) - isNaN(b.number) ||
    direction * (a.number - b.number || collator.compare(a.text, b.text))
  );
}

for (const table of document.querySelectorAll(".scroll > table")) {
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  for (const [column, heading] of headings.entries()) {
    heading.append(element("button", "", ...heading.childNodes));
    heading.addEventListener("click", () => {
      const next = { ascending: "descending", descending: "none" };
      const order = next[heading.getAttribute("aria-sort")] ?? "ascending";
      const direction = order === "ascending" ? 1 : -1;
      const sorted = rows.map((row) => ({ row, key: keyOf(row.cells[column]) }));
      for (const other of headings) other.removeAttribute("aria-sort");
      if (order !== "none") {
        heading.setAttribute("aria-sort", order);
        sorted.sort((a, b) => compare(a.key, b.key, direction));
      }
      for (const { row } of sorted) table.tBodies[0].append(row);
      table.parentElement.scrollTop = 0;
    });
  }
}

// Says so above a table that is wider than its place. The explorer replaces its tables at any time.
for (const box of document.querySelectorAll(".scroll")) {
  const hint = element("p", "note sideways", "Scroll the table sideways for more columns →");
  const check = () => (hint.hidden = box.scrollWidth <= box.clientWidth + 1);
  box.before(hint);
  check();
  new ResizeObserver(check).observe(box);
  new MutationObserver(check).observe(box, { childList: true });
}
