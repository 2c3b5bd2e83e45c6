// Filters the pairs of each review, and saves those marked in any of them as the CSV that --not-copies reads.
const reviews = [...document.querySelectorAll(".review")];
const field = (review, name) => review.querySelector(`.review-controls [name=${name}]`);
const marked = () => [...document.querySelectorAll(".pair:has(input:checked)")];

function update(review) {
  const pairs = [...review.querySelectorAll(".pair")];
  const [label, split, most] = ["label", "split", "most"].map((name) => field(review, name).value);
  for (const pair of pairs) {
    pair.hidden =
      (label !== "" && !JSON.parse(pair.dataset.labels).includes(label)) ||
      (split !== "" && pair.dataset.splits !== split) ||
      (most !== "" && Number(pair.dataset.similarity) > Number(most));
  }
  const shown = pairs.filter((pair) => !pair.hidden).length;
  field(review, "count").value = `${shown} of ${pairs.length} shown, ${marked().length} marked`;
  if (field(review, "save")) field(review, "save").disabled = marked().length === 0;
}

function save() {
  const header = document.querySelector(".review-controls").dataset.header;
  const text = header + marked().map((pair) => pair.dataset.line).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "not-copies.csv";
  link.click();
}

for (const review of reviews) {
  review.addEventListener("input", () => reviews.forEach(update));
  field(review, "save")?.addEventListener("click", save);
  for (const part of review.querySelectorAll(".scripted")) part.hidden = false;
  update(review);
}
