const main = document.querySelector("main");
const stem = document.title.split(".")[0] + "_";
const tests = [...document.querySelectorAll("template")].map(template => {
  const {name, status} = template.dataset;
  const link = document.createElement("a");
  // Without the part that all names share, and free to wrap after each word.
  const label = (name.startsWith(stem) ? name.slice(stem.length) : name).replaceAll("_", "_\u200b");
  Object.assign(link, {href: "#" + encodeURIComponent(name), className: status, textContent: label, title: status});
  document.getElementById("tests").appendChild(document.createElement("li")).append(link);
  return {template, name, status, link};
});

const counts = new Map();
for (const {status} of tests) counts.set(status, (counts.get(status) ?? 0) + 1);
document.getElementById("tally").textContent = [...counts].map(([status, count]) => `${count} ${status}`).join(", ");

// The test that the address names; or else the first that needs attention.
function show() {
  const chosen = tests.find(test => test.link.hash === location.hash)
    ?? tests.find(test => ["mismatch", "invalid"].includes(test.status))
    ?? tests[0];
  if (!chosen) return;
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  chosen.link.setAttribute("aria-current", "page");
  chosen.link.scrollIntoView({block: "nearest"});
  main.replaceChildren(chosen.template.content.cloneNode(true));
  main.scrollTop = 0;
}
addEventListener("hashchange", show);
show();

document.getElementById("filter").addEventListener("input", event => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const {name, status, link} of tests) {
    link.parentNode.hidden = !words.every(word => `${name} ${status}`.toLowerCase().includes(word));
  }
});

// Pointing at a tensor marks its wire and each place that it is used, and shows a row that was cut short.
main.addEventListener("mouseover", ({target}) => {
  const row = target.closest(".card p");
  if (row) row.title = row.textContent;
  const tensor = target.closest("[data-tensor]");
  for (const part of main.querySelectorAll(".traced")) part.classList.remove("traced");
  for (const part of tensor?.closest(".diagram").querySelectorAll("[data-tensor]") ?? []) {
    part.classList.toggle("traced", part.dataset.tensor === tensor.dataset.tensor);
  }
});
