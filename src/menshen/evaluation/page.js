const [guard, kind, search, count] = ["guard", "kind", "search", "count"].map((id) => document.getElementById(id));
const items = [...document.querySelectorAll("details")].map((node) => ({ node, text: node.textContent.toLowerCase() }));

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const { node, text } of items) {
    node.hidden = !(
      ["", node.dataset.guard].includes(guard.value) &&
      ["", node.dataset.kind].includes(kind.value) &&
      words.every((word) => text.includes(word))
    );
  }
  count.textContent = `${items.filter(({ node }) => !node.hidden).length} of ${items.length}`;
}

document.getElementById("filters").addEventListener("input", filter);
filter();
