// Filters the pairs of each review, keeps the reader's marks, and saves them as the CSV that --not-copies reads.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const bar = document.querySelector("#marks");
const boxes = all(".pair input");

function filter(review) {
  const field = (name) => review.querySelector(`.filters [name=${name}]`);
  const [label, split, most] = ["label", "split", "most"].map((name) => field(name).value);
  const pairs = all(".pair", review);
  for (const pair of pairs) {
    pair.hidden =
      (label !== "" && !JSON.parse(pair.dataset.labels).includes(label)) ||
      (split !== "" && pair.dataset.splits !== split) ||
      (most !== "" && Number(pair.dataset.similarity) > Number(most));
  }
  const shown = pairs.filter((pair) => !pair.hidden).length;
  review.querySelector(".count").value = shown < pairs.length ? `${shown} of ${pairs.length} pass the filter.` : "";
}

function countMarks() {
  const marked = boxes.filter((box) => box.checked).length;
  bar.querySelector("output").value = `${marked} marked`;
  // A list without a pair is worth saving if it takes back earlier marks.
  bar.querySelector("button").disabled = !boxes.some((box) => box.checked || box.defaultChecked);
}

// What is stored is the places of the boxes that the reader changed, under a key that only this page's pairs give.
function storeMarks() {
  countMarks();
  const changed = boxes.flatMap((box, place) => (box.checked === box.defaultChecked ? [] : [place]));
  localStorage.setItem(bar.dataset.key, JSON.stringify(changed));
}

function restoreMarks() {
  try {
    const changed = new Set(JSON.parse(localStorage.getItem(bar.dataset.key)));
    boxes.forEach((box, place) => (box.checked = box.defaultChecked !== changed.has(place)));
  } catch {
    bar.querySelector("small").textContent = "This browser keeps no marks: save them before you leave.";
  }
  countMarks();
}

function saveMarks() {
  const lines = boxes.filter((box) => box.checked).map((box) => box.closest(".pair").dataset.line);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bar.dataset.header, ...lines], { type: "text/csv" }));
  link.download = "not-copies.csv";
  link.click();
}

// No line ends at a flag's hyphens. This is done here, so that the file holds each message and command whole.
function keepFlagsWhole(element) {
  const unbroken = (text) => Object.assign(document.createElement("span"), { className: "unbroken", textContent: text });
  const parts = element.textContent.split(/ (--?[a-z][a-z-]{0,24})/);
  element.replaceChildren(...parts.flatMap((part, place) => (place % 2 ? [" ", unbroken(part)] : [part])));
}

all(":is(pre, main > p, .evidence > p, .outcomes span):not(:has(*))").forEach(keepFlagsWhole);
for (const part of all(".scripted")) part.hidden = false;
for (const filters of all(".filters")) {
  const update = () => filter(filters.closest(".review"));
  filters.addEventListener("input", update);
  addEventListener("pageshow", update);
}
if (bar) {
  for (const box of boxes) box.addEventListener("change", storeMarks);
  bar.querySelector("button").addEventListener("click", saveMarks);
  restoreMarks();
  addEventListener("pageshow", restoreMarks); // after Back
  addEventListener("storage", restoreMarks); // the same page in another tab
}
