const table = document.getElementById("rows");
const rows = [...table.tBodies[0].rows];
const headings = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, { numeric: true });

// So that "jose" finds "José".
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const texts = rows.map((row) => folded([...row.querySelectorAll(".text")].map((cell) => cell.textContent).join(" ")));

function compare(a, b, sign) {
  if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
  return sign * (a.dataset.key ? a.dataset.key - b.dataset.key : collator.compare(a.textContent, b.textContent));
}

headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : "key" in rows[0].cells[column].dataset;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const sorted = [...rows].sort((a, b) => compare(a.cells[column], b.cells[column], descending ? -1 : 1));
  table.tBodies[0].replaceChildren(...sorted);
}));

document.getElementById("search").addEventListener("input", (event) => {
  const wanted = folded(event.target.value.trim());
  rows.forEach((row, place) => { row.hidden = !texts[place].includes(wanted); });
  const found = rows.filter((row) => !row.hidden).length;
  document.getElementById("found").value = wanted ? `${found} found` : "";
});
