const table = document.getElementById("rows");
const headings = [...table.tHead.rows[0].cells];
const search = document.getElementById("search");
const collator = new Intl.Collator(undefined, { numeric: true });
const MOST_EXPLAINED = 3;

// Letters that are not a plain letter with an accent, so that Unicode doesn't take them apart.
const LETTERS = { ł: "l", ø: "o", đ: "d", ð: "d", ħ: "h", ı: "i", ŧ: "t", ŋ: "n", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ" };

function words(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/[\p{M}'’ʼʻ]/gu, "");
  return [...plain].map((letter) => LETTERS[letter] ?? letter).join("").match(/[\p{L}\p{N}]+/gu) ?? [];
}

const textOf = (cell) => (cell.querySelector("summary") ?? cell).textContent;
const unordered = (list) => [...list].sort().join(" ");

const rows = [...table.tBodies[0].rows].map((element) => {
  const texts = [...element.querySelectorAll(".name, .group, .status")].map(textOf);
  const cells = texts.map(words);
  const labels = cells.slice(0, element.querySelectorAll(".name").length);
  const names = [...labels, labels.flat(), cells.flat()];
  return {
    element,
    texts: texts.map((text) => text.toLowerCase()),
    words: cells.flat(),
    joined: cells.map((cell) => cell.join("")).join(" "),
    exact: names.flatMap((name) => [unordered(name), name.join("")]),
  };
});

// From 0, for the very text, through the same words and whole words, to 4, for no match.
function distance(row, typed, wanted) {
  if (row.texts[0] === typed) return 0;
  if (!wanted.length) return row.texts.some((text) => text.includes(typed)) ? 3 : 4;
  if (row.exact.includes(unordered(wanted)) || row.exact.includes(wanted.join(""))) return 1;
  if (wanted.every((word) => row.words.includes(word))) return 2;
  return wanted.every((word) => row.joined.includes(word)) ? 3 : 4;
}

function show() {
  const typed = search.value.trim().toLowerCase();
  const wanted = words(typed);
  rows.forEach((row) => { row.distance = typed ? distance(row, typed, wanted) : 3; });
  const found = rows.filter((row) => row.distance < 4).sort((a, b) => a.distance - b.distance);
  const exact = found.filter((row) => row.distance < 2);
  const explained = exact.length ? exact : found;
  for (const row of found) {
    row.element.querySelector("details").open = !!typed && explained.length <= MOST_EXPLAINED && explained.includes(row);
  }
  table.tBodies[0].replaceChildren(...found.map((row) => row.element));
  table.parentElement.scrollTop = 0;
  document.getElementById("found").value = typed ? verdict(found.length, exact.length) : "";
}

function verdict(found, exact) {
  const count = `${found.toLocaleString("en")} found`;
  if (!document.getElementById("selection")) return count;
  if (!found) return "Not among the rows shown here. If the table has such a row, it is in the output file.";
  return exact ? `${count} in this selection` : `${count} in this selection, none exactly. The other rows are in the output file.`;
}

function sortKey(cell) {
  const text = textOf(cell);
  return { text, number: text ? Number(cell.dataset.key ?? text) : NaN };
}

// Gaps come last either way, and numbers before text.
function compare(a, b, sign) {
  if (!a.text || !b.text) return !a.text - !b.text;
  if (isNaN(a.number) !== isNaN(b.number)) return sign * (isNaN(a.number) - isNaN(b.number));
  return sign * (a.number - b.number || collator.compare(a.text, b.text));
}

headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : "key" in rows[0].element.cells[column].dataset;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  rows.forEach((row) => { row.key = sortKey(row.element.cells[column]); });
  rows.sort((a, b) => compare(a.key, b.key, descending ? -1 : 1));
  show();
}));

search.addEventListener("input", show);
