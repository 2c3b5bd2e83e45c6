// Filters the pairs, and saves the marked ones as the CSV that --not-copies reads.
const controls = document.querySelector("#review-controls");
const pairs = [...document.querySelectorAll(".pair")];
const field = (name) => controls.querySelector(`[name=${name}]`);
const marked = () => pairs.filter((pair) => pair.querySelector("input:checked"));

function update() {
  const [label, split, most] = ["label", "split", "most"].map((name) => field(name).value);
  for (const pair of pairs) {
    pair.hidden =
      (label !== "" && !JSON.parse(pair.dataset.labels).includes(label)) ||
      (split !== "" && pair.dataset.splits !== split) ||
      (most !== "" && Number(pair.dataset.similarity) > Number(most));
  }
  const shown = pairs.filter((pair) => !pair.hidden).length;
  field("count").value = `${shown} of ${pairs.length} shown, ${marked().length} marked`;
  if (field("save")) field("save").disabled = marked().length === 0;
}

function save() {
  const text = controls.dataset.header + marked().map((pair) => pair.dataset.line).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "not-copies.csv";
  link.click();
}

document.querySelector("#review").addEventListener("input", update);
field("save")?.addEventListener("click", save);
for (const part of document.querySelectorAll("#review .scripted")) part.hidden = false;
update();
